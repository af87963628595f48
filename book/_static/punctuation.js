// A line may break after an inline formula, so the punctuation that follows one goes inside it.
function attachPunctuation() {
  for (const formula of document.querySelectorAll("span.math")) {
    const next = formula.nextSibling;
    const [punctuation] = next?.data?.match(/^[.,;:)?]+/) ?? [];
    if (punctuation) {
      formula.append(punctuation);
      next.deleteData(0, punctuation.length);
    }
  }
}
