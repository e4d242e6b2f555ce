// Keeps the page that the link named. With only a new fragment, the browser would ask nothing.
document.getElementById("onward").href = `./${location.search === "?go" ? "" : "?go"}${location.hash}`;
