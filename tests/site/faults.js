// Return a description of each rendering fault on the open page.
() => {
  const EXCERPT_LENGTH = 80;
  const ROUNDING_PIXELS = 1;
  const RAW_TEX = /\$|\\[a-zA-Z]{2,}|\\[([]|[_^]\{/;
  const RAW_MARKDOWN = /\*\*|:::|\]\(|\{cite|\|\s*---|`/;
  const PYTHON_REPR = /<.* at 0x/;
  const LEADING_PUNCTUATION = /^[.,;:)?]/;
  const THREE_WORDS = / .* /;

  const faults = [];
  const selectAll = (selector) => document.querySelectorAll(selector);
  const recordFault = (kind, node) => {
    faults.push(`${kind}: ${node.textContent.trim().slice(0, EXCERPT_LENGTH)}`);
  };

  for (const node of selectAll(".math:not(:has(mjx-container))")) {
    recordFault("not typeset", node);
  }
  for (const node of selectAll("svg [data-mml-node=merror]")) {
    recordFault("invalid TeX", node.closest("mjx-container"));
  }
  for (const node of selectAll("svg [data-mml-node=mtext][fill=red]")) {
    recordFault("undefined macro", node.closest("mjx-container"));
  }
  for (const node of selectAll("article span.math")) {
    if (LEADING_PUNCTUATION.test(node.nextSibling?.data ?? "")) {
      recordFault("punctuation can start a line", node.parentElement);
    }
  }
  for (const image of selectAll("article img")) {
    if (!image.naturalWidth) faults.push(`no image: ${image.src}`);
    if (!THREE_WORDS.test(image.alt)) faults.push(`no alt text: ${image.src}`);
  }
  for (const node of selectAll("article .output.text_plain")) {
    if (PYTHON_REPR.test(node.textContent)) recordFault("raw object", node);
  }

  // This includes collapsed text, and excludes code.
  const walker = document.createTreeWalker(document.body, NodeFilter.SHOW_TEXT);
  while (walker.nextNode()) {
    const node = walker.currentNode;
    if (node.parentElement.closest("pre, code, script, style, .math")) continue;
    if (RAW_TEX.test(node.data)) recordFault("raw TeX", node);
    if (RAW_MARKDOWN.test(node.data)) recordFault("raw Markdown", node);
  }

  // The theme makes the article scrollable, so its overflow does not reach the document.
  for (const container of [document.documentElement, ...selectAll(".bd-article-container")]) {
    if (container.scrollWidth > container.clientWidth + ROUNDING_PIXELS) {
      faults.push(`horizontal overflow: ${container.scrollWidth} in ${container.clientWidth}`);
    }
  }
  return faults;
}
