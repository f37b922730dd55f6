// Opens a refused form at its first error, and not at the top of the page.
addEventListener("load", () => {
  const ERRORS = "[aria-invalid=true], .errors:not(:empty), .errorlist, .notice.error";
  const first = document.querySelector(`form[method=post] :is(${ERRORS})`);
  if (!first) return;
  for (let fold = first; (fold = fold.parentElement.closest("details")); ) fold.open = true;
  first.scrollIntoView({ block: "center" });
  first.closest("form").querySelector("[aria-invalid=true]")?.focus({ preventScroll: true });
});
