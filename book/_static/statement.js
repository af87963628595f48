// Adds the copy buttons to each statement box. Without this script, as in Jupyter, the link and the
// texts are still there to select.
document.addEventListener("DOMContentLoaded", () => {
  function createCopyButton(label, text, status) {
    const button = Object.assign(document.createElement("button"), {type: "button", textContent: label});
    button.addEventListener("click", async () => {
      try {
        await navigator.clipboard.writeText(text);
        status.textContent = "Copied.";
      } catch {
        status.textContent = "The browser refused to copy. Select the text, or use the link's menu.";
      }
    });
    button.addEventListener("blur", () => status.replaceChildren());
    return button;
  }

  for (const tools of document.querySelectorAll(".statement-box .box-tools")) {
    const link = tools.querySelector(".box-link");
    const address = new URL(link.href);
    address.search = "";
    const status = document.createElement("output");
    link.after(createCopyButton("Copy link", address.href, status));
    for (const panel of tools.querySelectorAll("details")) {
      const source = panel.querySelector("pre");
      const format = panel.dataset.format;
      // A path on the reader's disk does not belong in a bibliography.
      if (format === "BibTeX" && address.protocol !== "file:") {
        source.textContent = source.textContent.replace(/}$/, () => `  url = {${address.href}},\n}`);
      }
      source.before(createCopyButton(`Copy ${format}`, source.textContent, status));
    }
    tools.append(status);
  }
});
