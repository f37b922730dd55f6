// The form's tables: adding and removing rows and columns, and pasting many cells.
import { NotSent, byId, changed, enqueue, form, pageOf, post, replaceFrom } from "./dom.js";

const inputs = (parent) => [...parent.querySelectorAll("input")];

function clear(row) {
  inputs(row).forEach((input) => (input.value = ""));
  row.querySelectorAll("select").forEach((select) => (select.selectedIndex = 0));
  row.querySelectorAll("[aria-invalid]").forEach((input) => (input.ariaInvalid = null));
  row.querySelector(".errors")?.replaceChildren();
  row.querySelector("details")?.removeAttribute("open");
  return row;
}

function addRow(table) {
  const list = table.querySelector("[data-list]");
  return list.appendChild(clear(list.lastElementChild.cloneNode(true)));
}

function addColumn(table) {
  const [head, cell] = table.querySelector("[data-column]").content.querySelector("tr").cells;
  const rows = [...table.querySelector(".plan-grid").rows];
  rows.forEach((row, n) => row.lastElementChild.before((n ? cell : head).cloneNode(true)));
  return rows[0].lastElementChild.previousElementSibling;
}

function nameCells() {
  const [head, ...rows] = form.querySelector(".plan-grid")?.rows ?? [];
  if (!head) return;
  inputs(head).forEach((input, n) => (input.ariaLabel = `Name of column ${n + 2}`));
  const names = ["Label", ...inputs(head).map((input, n) => input.value || `Column ${n + 2}`)];
  rows.forEach((row, number) => {
    inputs(row).forEach((input, n) => (input.ariaLabel = `${names[n]} of row ${number + 1}`));
  });
}

form.addEventListener("click", ({ target }) => {
  const table = target.closest("[data-rows]");
  if (!table || !target.matches("button")) return;
  if (target.matches("[data-add]")) inputs(addRow(table))[0].focus();
  else if (target.matches("[data-add-column]")) inputs(addColumn(table))[0].focus();
  else if (target.matches("[data-remove-column]")) {
    const { cellIndex } = target.closest("th");
    [...target.closest("table").rows].forEach((row) => row.deleteCell(cellIndex));
    table.querySelector("[data-add-column]").focus();
  } else {
    const row = target.closest("[data-row]");
    const neighbour = row.nextElementSibling ?? row.previousElementSibling;
    if (neighbour) row.remove();
    inputs(neighbour ?? clear(row))[0].focus();
  }
  changed();
});

// The server reads pasted cells, by the rules for a plan's file.
async function paste(pasted, top, left) {
  const body = new FormData();
  for (const input of inputs(form.querySelector(".plan-grid"))) body.append(input.name, input.value);
  Object.entries({ pasted, top, left }).forEach(([name, value]) => body.set(name, value));
  try {
    const page = await pageOf(await post(form.dataset.partUrl, body));
    const hadFocus = byId("id_plan").contains(document.activeElement);
    replaceFrom(page, "id_plan");
    changed();
    const cell = form.querySelector(".plan-grid").rows[top]?.cells[left];
    if (hadFocus) cell?.querySelector("input")?.focus();
  } catch (error) {
    if (error instanceof NotSent) return;
    form.querySelector("[data-errors=plan]").textContent = error.message;
  }
}

form.addEventListener("paste", (event) => {
  const cell = event.target.closest(".plan-grid :is(th, td)");
  const text = event.clipboardData.getData("text/plain").replace(/[\r\n]+$/, "");
  if (!cell || !/[\t\r\n]/.test(text)) return;
  event.preventDefault();
  const [top, left] = [cell.parentElement.rowIndex, cell.cellIndex];
  enqueue(() => paste(text, top, left));
});

form.addEventListener("input", nameCells);
nameCells();
