// Keeps the page fresh, and in Airflow's theme.
const main = document.querySelector("main");
const freshness = document.querySelector("#freshness");
let drawn = main.innerHTML;
let checked = new Date();

function say(problem) {
  freshness.textContent = `As of ${checked.toLocaleTimeString()}. ${problem}`;
}

async function refresh() {
  try {
    const answer = await fetch(location.href, {signal: AbortSignal.timeout(30000)});
    if (!answer.ok) throw new Error(answer.status);
    const fresh = new DOMParser().parseFromString(await answer.text(), "text/html").querySelector("main").innerHTML;
    const inUse = !getSelection().isCollapsed || document.activeElement.matches("input");
    if (fresh !== drawn && inUse) {
      say("Paused while you select or type.");
    } else {
      if (fresh !== drawn) main.innerHTML = drawn = fresh;
      checked = new Date();
      say("");
    }
  } catch {
    say("The server does not answer; still trying.");
  }
  setTimeout(refresh, 5000);
}

// Airflow's frame may not submit forms or download, so these are done for it.
main.addEventListener("keydown", ({key, target}) => {
  if (key === "Enter" && target.dataset.query) {
    const query = new URLSearchParams(target.dataset.query);
    query.set("text", target.value);
    location.search = query;
  }
});
main.addEventListener("click", async event => {
  const {href, dataset} = event.target;
  if (!dataset.file) return;
  event.preventDefault();
  const answer = await fetch(href);
  if (!answer.ok) return say(answer.status === 403 ? "Opening a document takes the right to edit this DAG's runs." : (await answer.json()).detail);
  const link = Object.assign(parent.document.createElement("a"), {href: URL.createObjectURL(await answer.blob()), download: dataset.file});
  link.click();
});

if (parent !== window) {
  const outer = parent.document.documentElement;
  const follow = () => document.documentElement.style.colorScheme = outer.classList.contains("dark") ? "dark" : "light";
  new MutationObserver(follow).observe(outer, {attributes: true});
  follow();
}
say("");
setTimeout(refresh, 5000);
