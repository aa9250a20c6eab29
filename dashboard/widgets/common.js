// It stands before each component's own script.

// Resolves to whether the library is there. After a failure, the next refresh tries again.
function loadLibrary(src) {
  const loads = (window.kernelforgeLibraries ??= {});
  return (loads[src] ??= new Promise((resolve) => {
    const onerror = () => (delete loads[src], resolve(false));
    document.head.append(element("script", { src, onload: () => resolve(true), onerror }));
  }));
}

function saveText(name, text, type) {
  const href = URL.createObjectURL(new Blob([text], { type }));
  element("a", { href, download: name }).click();
  URL.revokeObjectURL(href);
}

function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}
