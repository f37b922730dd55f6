// The submission form's tables: adding and removing rows and columns, and pasting many cells.
(() => {
  "use strict";

  const form = document.getElementById("submission");
  if (!form) return;
  const MAX_CELLS = 3000; // the server takes only so many inputs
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
    form.dispatchEvent(new Event("input"));
  });

  // Spreadsheets copy cells as lines of tab-separated text.
  form.addEventListener("paste", (event) => {
    const sheet = event.target.closest(".plan-grid");
    const text = event.clipboardData.getData("text/plain").replace(/[\r\n]+$/, "");
    if (!sheet || !/[\t\r\n]/.test(text)) return;
    event.preventDefault();
    const table = sheet.closest("[data-rows]");
    const lines = text.split(/\r\n?|\n/).map((line) => line.split("\t"));
    let top = event.target.closest("tr").rowIndex;
    let left = event.target.closest("th, td").cellIndex;
    if (/^(id|label)$/i.test(lines[0][0].trim())) top = left = 0; // a table with its header
    const height = Math.max(sheet.rows.length, top + lines.length);
    const width = Math.max(sheet.rows[0].cells.length - 1, left + lines[0].length);
    if (height * width > MAX_CELLS) {
      table.querySelector("[data-errors]").textContent = "So large a plan must be loaded as a file.";
      return;
    }
    lines.forEach((line, down) => {
      const row = sheet.rows[top + down] ?? addRow(table);
      line.forEach((value, across) => {
        while (row.cells.length < left + across + 2) addColumn(table);
        inputs(row.cells[left + across]).forEach((input) => (input.value = value));
      });
    });
    form.dispatchEvent(new Event("input"));
  });

  form.addEventListener("input", nameCells);
  nameCells();
})();
