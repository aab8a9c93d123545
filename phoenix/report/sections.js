// Each section of the page, from the run's facts.

const facts = JSON.parse(document.getElementById("facts").textContent);
const scored = facts.trials.filter((trial) => trial.score !== null); // best first
const winner = facts.winner;
const noScore = () => [remark("No trial has a score yet.")];
const isBetter = (a, b) => (facts.maximize ? a > b : a < b);

// A few wild scores would squeeze all the others into a line.
function withoutWild(trials) {
  const [best, most] = [trials[0].score, trials[Math.floor(0.75 * (trials.length - 1))].score];
  const kept = trials.filter((trial) => best === most || Math.abs(trial.score - best) <= 4 * Math.abs(most - best));
  const left = trials.length - kept.length;
  return trials.length < 8 ? [trials, ""] : [kept, left ? ` Too poor to show: ${number(left)}.` : ""];
}

// The trials that beat all with a lower value of the key.
function records(trials, key) {
  const found = [];
  for (const trial of [...trials].sort((a, b) => a[key] - b[key])) {
    if (!found.length || isBetter(trial.score, found.at(-1).score)) found.push(trial);
  }
  return found;
}

function scoreAgainst(key, title, caption, isLog) {
  const measured = scored.filter((trial) => trial[key] > 0 && trial.kind !== "refit"); // A refit's score is another's.
  if (!measured.length) return scored.length ? [remark("This was not recorded.")] : noScore();
  const [trials, left] = withoutWild(measured);
  const [front, point] = [records(trials, key), (trial) => [trial[key], trial.score]];
  const end = isLog ? [] : [[facts.elapsed, front.at(-1).score]];
  const plot = chart([...trials.map(point), ...end], title, facts.objective, isLog);
  plot.dots(trials.map(point));
  plot.line([...front.flatMap((trial, n) => [[trial[key], front[Math.max(n - 1, 0)].score], point(trial)]), ...end]);
  for (const trial of front) plot.mark(point(trial), `Trial ${trial.id}: ${number(trial.score)}\n${trial.blocks}`);
  return [plot.node, remark(caption + left)];
}

function summary() {
  document.title = `${facts.name} - Phoenix`;
  const [estimate, test] = [winner?.estimate, winner?.testMetrics];
  const bounded = ({ value, low = null, high }, title) =>
    [number(value), low === null ? title : [title, html("br"), `95% CI ${number(low)} to ${number(high)}`]];
  const figures = [
    bounded(estimate ?? {}, `estimated ${facts.objective} on new data`),
    bounded(estimate?.baseline ?? { value: facts.baseline }, "the trivial baseline"),
    ...(test ? [bounded(winner.testObjective ?? { value: test[facts.objective] }, `test ${facts.objective}`)] : []),
    [number(facts.trials.filter((trial) => trial.id && trial.kind !== "refit").length), "trials"],
    [duration(facts.elapsed), facts.isLive ? "so far: the search is running" : "of searching"],
  ];
  const about = `${facts.data}, scored on ${facts.split}.`;
  return [
    html("h1", {}, facts.name),
    remark(`${about} ${facts.maximize ? "Higher" : "Lower"} is better. ${estimate?.note ?? ""}`),
    html("div", { class: "figures" }, figures.map(([value, title]) => html("div", { class: "figure" }, html("b", {}, value), title))),
  ];
}

function drawing() {
  if (!winner) return noScore();
  const listed = (metrics) => Object.entries(metrics).map(([name, value]) => `${name} ${number(value)}`).join(", ");
  const isEnsemble = winner.towers.length > 1;
  const output = (tower) => (isEnsemble ? `${(100 * tower.share).toFixed(0)}% of the output` : "output");
  const graphs = winner.towers.filter((tower) => tower.graph).map((tower) => {
    const caption = html("figcaption", {}, html("b", {}, `Trial ${tower.trial}`), isEnsemble && `, ${output(tower)}`, remark(tower.settings));
    return html("figure", {}, caption, graphDrawing(tower.graph, tower.blocks[0]));
  });
  const towers = winner.towers.filter((tower) => !tower.graph).flatMap((tower) => {
    const ends = ["input", output(tower)];
    const [first, last] = ends.map((name) => html("span", { class: "end" }, name));
    const boxes = [...tower.blocks.map((block) => html("span", {}, block)), last];
    const chain = boxes.flatMap((box) => [html("i", {}, "→"), box]);
    return [html("div", { class: "tower" }, html("b", {}, `Trial ${tower.trial}`), first, chain), remark(tower.settings)];
  });
  const alone = winner.repeats ? `a refit on all rows, with the validation scores of trial ${winner.repeats}` : "one tower";
  const kind = isEnsemble ? `an ensemble of ${winner.towers.length} towers` : alone;
  const test = winner.testMetrics ? ` Test: ${listed(winner.testMetrics)}.` : "";
  return [remark(`Trial ${winner.id}, ${kind}. Validation: ${listed(winner.metrics)}.${test}`), ...towers, html("div", { class: "graphs" }, graphs)];
}

function curves() {
  const trials = scored.filter((trial) => trial.curve.length).slice(0, colours.length);
  if (!trials.length) return [remark("No curve has been recorded.")];
  const plot = chart(trials.flatMap((trial) => trial.curve), "steps", "validation loss");
  const legend = trials.map((trial, n) => {
    plot.line(trial.curve, `stroke:${colours[n]};stroke-linecap:round;stroke-width:${trial.curve.length > 1 ? 2 : 8}`);
    return html("b", { style: `color:${colours[n]}` }, ` ${trial.id}`);
  });
  return [plot.node, html("p", {}, "The mean over the folds, where one that has stopped counts with its best. The best trials:", legend)];
}

function mistakes() {
  if (!winner) return noScore();
  const { absent, residuals, label, rows, columns, counts, isConfusion } = winner.mistakes;
  if (absent) return [remark(absent)];
  if (residuals) {
    const plot = chart([...residuals, [residuals[0][0], 0]], `predicted ${label}`, "true less predicted");
    plot.dots(residuals);
    plot.line([Math.min, Math.max].map((end) => [end(...residuals.map((point) => point[0])), 0]));
    return [plot.node, remark(`The residuals of ${number(residuals.length)} validation rows.`)];
  }
  const head = (name) => html("th", { title: name }, name);
  const lines = counts.map((row, n) => {
    const total = row.reduce((a, b) => a + b) || 1;
    const cells = row.map((count, m) => {
      const colour = m === (isConfusion ? n : 0) ? "--cool" : "--accent";
      const style = `background:color-mix(in srgb, var(${colour}) ${60 * Math.sqrt(count / total)}%, transparent)`;
      return html("td", { style }, count || columns.length < 12 ? number(count) : "");
    });
    return html("tr", {}, head(rows[n]), cells);
  });
  return [
    remark(isConfusion ? "The confusion matrix of the validation rows: true classes down, predicted ones across." : "Each tag on the validation rows."),
    html("table", { class: `matrix ${columns.length > 8 ? "dense" : ""}` }, html("tr", {}, html("th"), columns.map(head)), lines),
  ];
}

function effects(all) {
  if (!all.length) return [remark("Too few trials differ in this.")];
  const shown = all.length > 50 ? [...all.slice(0, 25), ...all.slice(-25)] : all;
  return [
    remark("The chance that a tower with it beats one without. The search chose what to try, so this is no controlled test."),
    bars(shown.map(({ name, beats, trials }) => [name, 0.5, beats, `${(100 * beats).toFixed(0)}%, ${number(trials)} trials`])),
  ];
}

function phases() {
  const total = Object.values(facts.phases).reduce((a, b) => a + b) || 1;
  const rows = Object.entries(facts.phases).map(([name, seconds]) => [name, 0, seconds / total, duration(seconds)]);
  return [remark("Summed over all trials, on all workers."), bars(rows)];
}

function failures() {
  const byReason = new Map();
  for (const { id, reason } of facts.trials.filter((trial) => trial.state === "failed")) {
    const kind = String(reason).replace(/\b\d[\d,.e+-]*/g, "N");
    if (!byReason.has(kind)) byReason.set(kind, { reason, ids: [] });
    byReason.get(kind).ids.push(id);
  }
  if (!byReason.size) return [remark("No trial failed.")];
  const rows = [...byReason.values()].sort((a, b) => b.ids.length - a.ids.length).slice(0, 100).map(({ reason, ids }) =>
    html("tr", {}, [number(ids.length), reason, ids.slice(0, 12).join(", ") + (ids.length > 12 ? ", …" : "")].map((text) => html("td", {}, text))));
  return [html("table", {}, html("tr", {}, ["Count", "Reason, as the first had it", "Trials"].map((title) => html("th", {}, title))), rows)];
}

const sections = {
  summary: summary(),
  progress: scoreAgainst("at", "seconds", "Each dot is a trial.", false),
  curves: curves(),
  winner: drawing(),
  leaderboard: leaderboard(facts),
  size: scoreAgainst("parameters", "parameters, in one fold", "No smaller model beats those on the line.", true),
  latency: scoreAgainst("latency", "microseconds a row, in one fold", "Each tower was timed alone, on one batch.", true),
  mistakes: mistakes(),
  phases: phases(),
  blocks: effects(facts.blocks),
  settings: effects(facts.settings),
  failures: failures(),
  ...explanations(facts.explanations),
};
for (const [id, nodes] of Object.entries(sections)) filled(document.getElementById(id), {}, nodes).hidden = false;
