// On a file: URL a browser ignores a link's `download` attribute, and a page may read another file
// only as a script. So the build writes NAME.ipynb.js beside each notebook, which calls this.
function saveNotebook(fileName, content) {
  const link = document.createElement("a");
  link.href = URL.createObjectURL(new Blob([content], { type: "application/x-ipynb+json" }));
  link.download = fileName;
  link.click();
}

if (location.protocol === "file:") {
  addEventListener("click", (event) => {
    const link = event.target.closest('a[download][href$=".ipynb"]');
    if (!link) return;
    event.preventDefault();
    document.head.appendChild(document.createElement("script")).src = `${link.href}.js`;
  });
}
