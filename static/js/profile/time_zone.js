// A button that sets the profile's time zone to the browser's.
(() => {
  "use strict";

  const offer = document.getElementById("browser-zone");
  if (!offer) return;
  const choice = offer.form.elements.time_zone;
  const zone = Intl.DateTimeFormat().resolvedOptions().timeZone;
  const isKnown = [...choice.options].some(({ value }) => value === zone);
  const update = () => (offer.hidden = !isKnown || (choice.value || offer.dataset.default) === zone);
  offer.textContent = `Use this browser's zone, ${zone?.replaceAll("_", " ")}`;
  offer.addEventListener("click", () => {
    choice.value = zone;
    offer.form.requestSubmit();
  });
  choice.addEventListener("change", update);
  update();
})();
