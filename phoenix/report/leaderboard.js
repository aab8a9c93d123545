// The table of trials: sorted, filtered, and drawn a page at a time.

function leaderboard(facts) {
  const pageSize = 15;
  const columns = {
    id: "Trial", state: "State", score: facts.objective, parameters: "Parameters", latency: "µs a row",
    steps: "Steps", seconds: "Seconds", blocks: "Model",
  };
  const isText = (key) => key === "state" || key === "blocks";
  const bestOrder = facts.maximize ? -1 : 1;
  let [sortKey, order, page, shown] = ["score", bestOrder, 0, facts.trials];

  const filter = html("input", { type: "search", placeholder: "Filter", "aria-label": "Filter the trials" });
  const [count, body] = [html("span"), html("tbody")];
  const [previous, next] = [["Previous", -1], ["Next", 1]].map(([title, step]) =>
    Object.assign(html("button", { id: title.toLowerCase() }, title), { onclick: () => draw(page + step) }));
  const heads = Object.entries(columns).map(([key, title]) => {
    const onclick = () => {
      [sortKey, order] = [key, key === sortKey ? -order : key === "score" ? bestOrder : 1];
      select();
    };
    return html("th", { class: isText(key) ? "" : "number", "data-key": key }, Object.assign(html("button", {}, title), { onclick }));
  });

  function compare(one, other) {
    const [a, b] = [one[sortKey], other[sortKey]];
    return (a === null) - (b === null) || order * ((a > b) - (a < b));
  }

  function select() {
    const words = filter.value.toLowerCase();
    const matches = (trial) => `${trial.state} ${trial.kind} ${trial.blocks} ${trial.settings}`.toLowerCase().includes(words);
    shown = facts.trials.filter(matches).sort(compare);
    for (const head of heads) head.ariaSort = head.dataset.key === sortKey ? (order > 0 ? "ascending" : "descending") : null;
    draw(0);
  }

  function cell(trial, key) {
    if (!isText(key)) return html("td", { class: "number" }, key === "id" ? trial.id : number(trial[key]));
    const detail = key === "blocks" && [trial.settings, trial.reason].filter(Boolean).join("; ");
    return html("td", {}, trial[key], detail && html("small", {}, detail));
  }

  function draw(newPage) {
    page = newPage;
    const [start, end] = [page * pageSize, Math.min((page + 1) * pageSize, shown.length)];
    body.replaceChildren(...shown.slice(start, end).map((trial) => html("tr", {}, Object.keys(columns).map((key) => cell(trial, key)))));
    count.textContent = `${number(Math.min(start + 1, end))} to ${number(end)} of ${number(shown.length)}`;
    [previous.disabled, next.disabled] = [!page, end === shown.length];
  }

  filter.oninput = select;
  select();
  return [
    html("div", { class: "controls" }, filter, count, previous, next),
    html("table", {}, html("thead", {}, html("tr", {}, heads)), body),
  ];
}
