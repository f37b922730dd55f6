// Copies a new token. A page without HTTPS has no clipboard, and selects the token instead.
document.getElementById("copy-secret")?.addEventListener("click", async ({ target }) => {
  const secret = document.getElementById("secret");
  getSelection().selectAllChildren(secret);
  try {
    await navigator.clipboard.writeText(secret.textContent);
    target.textContent = "Copied";
  } catch {
    target.textContent = "Selected";
  }
});
