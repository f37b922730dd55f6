// The selection in the table of runs. It is stored by run id, so it survives updates and paging.
(() => {
  "use strict";

  const KEY = `qboard-ticks:${location.pathname}`;
  const part = (id) => document.getElementById(id);
  const boxes = () => [...part("run-rows").querySelectorAll("[name=run]")];
  const members = (box) => [...box.closest("td").querySelectorAll("[name=run]")];
  const ticked = new Set();
  let selectAllFilter = null; // the filter, while every run that matches it is ticked

  function draw() {
    const { filter, matching } = part("ticks").dataset;
    if (selectAllFilter !== null && selectAllFilter !== filter) {
      selectAllFilter = null;
      store();
    }
    const [all, rows] = [selectAllFilter !== null, boxes()];
    rows.forEach((box) => (box.checked = all || ticked.has(box.value)));
    for (const group of part("run-rows").querySelectorAll("[data-group]")) {
      group.checked = members(group).every((box) => box.checked);
      group.indeterminate = !group.checked && members(group).some((box) => box.checked);
    }
    const here = rows.filter((box) => box.checked).length;
    const count = all ? Number(matching) : ticked.size;
    part("tick-page").checked = here > 0 && here === rows.length;
    part("tick-page").indeterminate = here > 0 && here < rows.length;
    const elsewhere = !all && count > here ? `, ${count - here} not on this page` : "";
    const unit = part("about-groups") ? ` run${count > 1 ? "s" : ""}` : "";
    const message = count
      ? `${all ? "All " : ""}${count.toLocaleString("en")}${unit} ticked${elsewhere}.`
      : "Tick runs to act on them.";
    const status = part("tick-status").firstElementChild;
    if (status.textContent !== message) status.textContent = message; // or it is read aloud again
    part("tick-all").textContent = `Tick all ${Number(matching).toLocaleString("en")} that match`;
    part("tick-all").hidden = all || here === Number(matching);
    part("tick-none").hidden = !count;
    part("tick-actions").disabled = !count;
  }

  function changed() {
    draw();
    store();
  }

  function store() {
    try {
      sessionStorage.setItem(KEY, JSON.stringify({ runs: [...ticked], selectAllFilter }));
    } catch {
      // Where storage is forbidden, ticks last for this page.
    }
  }

  const tick = (box, on) => ticked[on ? "add" : "delete"](box.value);

  part("ticks").addEventListener("change", ({ target }) => {
    if (selectAllFilter !== null) boxes().forEach((box) => tick(box, true));
    selectAllFilter = null;
    (target.id === "tick-page" ? boxes() : members(target)).forEach((box) => tick(box, target.checked));
    changed();
  });

  part("tick-status").addEventListener("click", ({ target }) => {
    if (!target.matches("button")) return;
    ticked.clear();
    selectAllFilter = target.id === "tick-all" ? part("ticks").dataset.filter : null;
    changed();
    part(selectAllFilter === null ? "tick-page" : "tick-none").focus({ preventScroll: true });
  });

  part("ticks").addEventListener("formdata", ({ formData }) => {
    formData.delete("run");
    if (selectAllFilter !== null) formData.set("all", "on");
    else ticked.forEach((id) => formData.append("run", id));
  });

  try {
    const stored = JSON.parse(sessionStorage.getItem(KEY) ?? "{}");
    stored.runs?.forEach((id) => ticked.add(id));
    selectAllFilter = stored.selectAllFilter ?? null;
  } catch {
    // As above.
  }
  document.addEventListener("qboard:patched", draw);
  addEventListener("pageshow", draw);
  draw();
})();
