// Print in the light theme: browsers drop backgrounds, so the dark theme's text would be too pale.
{
  const root = document.documentElement;
  let screenTheme = null;

  const selectLightTheme = () => {
    screenTheme ??= root.dataset.theme;
    root.dataset.theme = "light";
  };
  const restoreTheme = () => {
    root.dataset.theme = screenTheme ?? root.dataset.theme;
    screenTheme = null;
  };

  addEventListener("beforeprint", selectLightTheme);
  addEventListener("afterprint", restoreTheme);
  // A preview of the print styles changes the media type, and fires neither event.
  matchMedia("print").addEventListener("change", (query) => {
    if (query.matches) selectLightTheme();
    else restoreTheme();
  });
}
