// Draws the API's reference. Its requests go out under the browser's own session.
(() => {
  const place = document.getElementById("reference");
  const root = document.documentElement;
  const followTheme = () => root.classList.toggle("dark-mode", root.dataset.theme === "dark");
  followTheme();
  document.addEventListener("qboard:theme", followTheme);

  SwaggerUIBundle({
    domNode: place,
    url: place.dataset.schema,
    defaultModelsExpandDepth: -1,
    filter: true, // a long list is drawn only near the window, so the browser cannot search it
    validatorUrl: null,
    requestInterceptor(request) {
      request.headers["X-CSRFToken"] = place.dataset.csrf;
      return request;
    },
  });
})();
