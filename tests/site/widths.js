// Return each formula on the open page that is not wholly visible, or is shrunk to fit.
() => {
  const ROUNDING_PIXELS = 1.5;
  const EXCERPT_LENGTH = 100;

  // Return "cut", "scrolls" or null. A formula in a table that scrolls is whole within its cell.
  const findOverflow = (svg) => {
    const box = svg.getBoundingClientRect();
    for (let element = svg.parentElement; element; element = element.parentElement) {
      const style = getComputedStyle(element);
      const isColumn = element.matches("article, .erratum, .statement-box, td, th");
      if (style.display === "inline" || (style.overflowX === "visible" && !isColumn)) continue;
      const bounds = element.getBoundingClientRect();
      const excess = Math.max(bounds.left - box.left, box.right - bounds.right);
      if (excess > ROUNDING_PIXELS) {
        const hasShadow = style.backgroundImage.includes("gradient");
        return style.overflowX === "auto" && hasShadow ? "scrolls" : "cut";
      }
      const isScrollableCell = element.matches(".pst-scrollable-table-container :is(td, th)");
      if (isScrollableCell && !matchMedia("print").matches) return null;
    }
    return null;
  };

  for (const details of document.querySelectorAll("article details:not(.hide)")) details.open = true;
  const formulas = [];
  for (const item of window.MathJax?.startup?.document?.math ?? []) {
    const svg = item.typesetRoot.querySelector("svg");
    if (!svg.closest("article") || !svg.checkVisibility()) continue;
    const scale = svg.getBoundingClientRect().width / svg.width.baseVal.value;
    const overflow = findOverflow(svg);
    if (overflow || scale < 0.99) {
      formulas.push({overflow, scale, tex: item.math.slice(0, EXCERPT_LENGTH)});
    }
  }
  return formulas;
}
