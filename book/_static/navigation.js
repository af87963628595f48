// Keep the target of a link below the top bar, and close a phone's drawer after a choice.
(() => {
  // Charts are drawn after the load event, and nothing signals their end.
  const SETTLE_MILLISECONDS = 1500;
  const INPUT_EVENTS = ["wheel", "touchstart", "pointerdown", "keydown"];

  function scrollToTarget() {
    const target = document.querySelector(":target");
    if (!target) return;
    for (let node = target.closest("details"); node; node = node.parentElement.closest("details")) {
      node.open = true;
    }
    target.scrollIntoView({ behavior: "instant" });
  }

  // Formulas, images and charts move the target after the browser has scrolled to it.
  async function trackTargetWhileLoading() {
    const [navigation] = performance.getEntriesByType("navigation");
    // After a reload or Back, the browser restores the reader's own position.
    if (!location.hash || navigation?.type !== "navigate") return;
    const observer = new ResizeObserver(scrollToTarget);
    observer.observe(document.querySelector("main"));
    for (const type of INPUT_EVENTS) {
      addEventListener(type, () => observer.disconnect(), { once: true, passive: true });
    }
    await new Promise((resolve) => addEventListener("load", resolve));
    await window.MathJax?.startup?.promise;
    setTimeout(() => observer.disconnect(), SETTLE_MILLISECONDS);
  }

  function closeDrawer(event) {
    const link = event.target.closest("a[href]");
    if (!link) return;
    const drawer = event.currentTarget;
    // On closing, the theme focuses the drawer's button, which scrolls the page.
    if (link.hash) drawer.addEventListener("close", scrollToTarget, { once: true });
    drawer.close();
  }

  addEventListener("DOMContentLoaded", () => {
    for (const drawer of document.querySelectorAll("dialog[id$=sidebar-modal]")) {
      drawer.addEventListener("click", closeDrawer);
    }
    trackTargetWhileLoading();
  });
})();
