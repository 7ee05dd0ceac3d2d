// The two things that links and forms cannot do: keep the cameras current, and send a photo.
const REFRESH_MS = 1000;
const byId = (id) => document.getElementById(id);

async function fetchPage(url, options) {
  const response = await fetch(url, options);
  return new DOMParser().parseFromString(await response.text(), "text/html");
}

function showUnreachable() {
  Object.assign(byId("status"), { textContent: "viewer unreachable", className: "badge unsure" });
}

async function refreshCameras() {
  const page = await fetchPage(location.href);
  const [status, current] = ["status", "current"].map((id) => document.adoptNode(page.getElementById(id)));
  // Decoded before they are shown, or the pictures would blink.
  await Promise.allSettled([...current.querySelectorAll(".screen img")].map((image) => image.decode()));
  byId("status").replaceWith(status);
  // A link that was replaced while the button is down on it would lose the click.
  if (byId("pause").checked || byId("current").matches(":active") || current.isEqualNode(byId("current"))) return;
  const focused = byId("current").querySelector("a:focus");
  byId("current").replaceWith(current);
  [...current.querySelectorAll("a")].find((link) => link.href === focused?.href)?.focus({ preventScroll: true });
}

async function keepCamerasCurrent() {
  if (!document.hidden && !byId("pause").checked) await refreshCameras().catch(showUnreachable);
  setTimeout(keepCamerasCurrent, REFRESH_MS);
}

function enablePhotoSearch(form) {
  let photo, photoUrl, chosen, latest;

  async function search() {
    const asked = new URLSearchParams({ ...Object.fromEntries(new FormData(form)), ...chosen });
    const hadFocus = byId("results").contains(document.activeElement);
    const request = (latest = fetchPage(`/search?${asked}`, { method: "POST", body: photo }));
    byId("busy").hidden = false;
    const results = (await request.catch(showUnreachable))?.getElementById("results");
    if (request !== latest) return;
    byId("busy").hidden = true;
    byId("results").replaceChildren(...(results?.childNodes ?? ["The photo could not be sent. Try again."]));
    byId("preview")?.setAttribute("src", photoUrl);
    byId("results").querySelector("aside")?.scrollIntoView({ block: "nearest" });
    if (hadFocus) byId("results").querySelector("[aria-pressed=true]")?.focus();
  }

  function take(file) {
    if (!file) return;
    URL.revokeObjectURL(photoUrl);
    [photo, photoUrl, chosen] = [file, URL.createObjectURL(file), {}];
    form.elements.text.value = byId("photo").value = "";
    search();
  }

  form.addEventListener("submit", (event) => {
    byId("busy").hidden = false;
    if (!photo || form.elements.text.value.trim()) return;
    event.preventDefault();
    search();
  });
  byId("results").addEventListener("click", ({ target }) => {
    if (!target.dataset.box) return;
    chosen = { ...target.dataset };
    search();
  });
  form.elements.kind.addEventListener("change", () => (chosen = {}));
  byId("choose").addEventListener("click", () => byId("photo").click());
  byId("photo").addEventListener("change", ({ target }) => take(target.files[0]));
  addEventListener("paste", (event) => take(event.clipboardData.files[0]));
  addEventListener("pageshow", () => (byId("busy").hidden = true));
  for (const type of ["dragover", "dragleave", "drop"]) {
    addEventListener(type, (event) => {
      event.preventDefault();
      document.body.classList.toggle("dropping", type === "dragover");
      if (type === "drop") take(event.dataTransfer.files[0]);
    });
  }
}

if (byId("pause")) setTimeout(keepCamerasCurrent, REFRESH_MS);
if (byId("search")) enablePhotoSearch(byId("search"));
