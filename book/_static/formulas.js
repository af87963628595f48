// MathJax measures the font around every formula, which takes a third of a long page's load time.
// Its SVG output is sized in ex and never breaks a line, so nominal metrics give the same picture.
if (window.MathJax) {
  const METRICS_PRIORITY = 110; // MathJax's own, between compiling and typesetting
  const EM_PIXELS = 16;
  const EX_PIXELS = 8;
  const WIDTH_PIXELS = 1280;

  const setNominalMetrics = (mathDocument) => {
    for (const item of mathDocument.math) {
      item.setMetrics(EM_PIXELS, EX_PIXELS, WIDTH_PIXELS, WIDTH_PIXELS, 1);
    }
  };
  MathJax.options.renderActions = {metrics: [METRICS_PRIORITY, setNominalMetrics, "", false]};
}
