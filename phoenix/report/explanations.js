// The sections that explain the best model. Only those that suit it have facts.

const percent = (share) => (share > 0.99 ? "over 99%" : `${(100 * share).toFixed(0)}%`);
const legend = (names) => names.map((name, n) => html("b", { class: "key", style: `color:${colours[n]}` }, name));
const date = (day, all) => new Date(day * 864e5).toISOString().replace("T", " ").slice(...(all.at(-1) - all[0] > 5 ? [0, 10] : [5, 16]));
const corners = [[0, 0], [1, 1]];

function importances({ inputs, of, loss, rows }) {
  const [least, most] = [Math.min(0, ...inputs.map((one) => one.low)), Math.max(0, ...inputs.map((one) => one.high))];
  const place = (value) => (value - least) / (most - least || 1);
  const node = bars(inputs.map((one) => [one.input, place(0), place(one.importance), number(one.importance)]));
  node.querySelectorAll(".track").forEach((track, n) => {
    const { low, high } = inputs[n];
    track.title = `${number(low)} to ${number(high)}`;
    track.append(html("i", { style: `left:${100 * place(low)}%;right:${100 - 100 * place(high)}%` }));
  });
  const some = of > inputs.length ? ` These are ${inputs.length} of the ${number(of)} inputs.` : "";
  return [remark(`The rise in ${loss} when an input is shuffled among ${number(rows)} validation rows, with its 95% interval.${some}`), node];
}

function dependence({ columns, isProbability }) {
  const all = columns.flatMap((column) => column.lines.flatMap((line) => line.values));
  const names = [...new Set(columns.flatMap((column) => column.lines.map((line) => line.name)))];
  const subject = isProbability ? `probability of ${names.length > 1 ? "a class or tag" : `"${names[0]}"`}` : `predicted ${names[0]}`;
  const figures = columns.map(({ name, cells, positions, origin, lines }) => {
    const [least, most] = [Math.min(...all), Math.max(...all)];
    const size = { width: 360, height: 190, xLabel: origin !== null && ((days) => date(origin + days, positions)) };
    let drawn;
    if (positions) {
      const plot = chart([[positions[0], least], [positions.at(-1), most]], "", isProbability ? "probability" : "prediction", false, size);
      lines.forEach((line, n) => plot.line(positions.map((x, m) => [x, line.values[m]]), `stroke:${colours[n]}`));
      plot.dots(lines.flatMap((line) => positions.map((x, m) => [x, line.values[m]])));
      drawn = plot.node;
    } else {
      drawn = bars(cells.map((cell, m) => [cell || "(missing)", 0, 0, lines.map((line) => number(line.values[m])).join(", ")]));
      drawn.querySelectorAll(".track").forEach((track, m) => track.append(...lines.map((line, n) =>
        html("u", { style: `left:${(100 * (line.values[m] - least)) / (most - least || 1)}%;background:${colours[n]}` }))));
    }
    return html("figure", {}, html("figcaption", {}, html("b", {}, name), names.length > 1 && legend(lines.map((line) => line.name))), drawn);
  });
  const about = `Partial dependence: the mean ${subject} when every row gets one value of a column. It shows what the model does, and not what causes what.`;
  return [remark(about), html("div", { class: "plots" }, figures)];
}

function precision({ curves, of }) {
  const plot = chart(corners, "recall", "precision");
  curves.forEach((curve, n) => plot.line([...curve.points, [0, curve.points.at(-1)[1]]], `stroke:${colours[n]}`));
  const which = of > curves.length ? `, for the ${curves.length} that are found worst among the commonest` : "";
  return [plot.node, html("p", {}, `Average precision${which}:`, legend(curves.map((curve) => `${curve.name}: ${curve.averagePrecision.toFixed(3)}`)))];
}

function reliability({ points, error, of }) {
  const plot = chart(corners, "predicted probability", "share that came true");
  plot.line(corners, "stroke:var(--faint);stroke-width:1;stroke-dasharray:4 4");
  plot.line(points);
  for (const point of points) plot.mark(point, `${number(point[2])} predictions`);
  return [plot.node, remark(`The probability of ${of}. On the diagonal it means what it says. The mean gap is ${error.toFixed(3)}.`)];
}

function cards(rows, verb = "Predicted") {
  const shown = (value) => (typeof value === "number" ? number(value) : value);
  return html("div", { class: "cards" }, rows.map(({ place, label, predicted, probability, cells, texts, pictures }) => html(
    "article",
    {},
    pictures.map((src) => html("img", { src, alt: `The image of ${place}` })),
    html("small", { class: "place" }, place),
    html("div", {}, "Labelled ", html("b", {}, shown(label))),
    html("div", {}, `${verb} `, html("b", {}, shown(predicted)), probability !== undefined && `, ${percent(probability)}`),
    texts.map((text) => text && html("q", {}, text)),
    cells.length > 0 && html("small", {}, cells.map(([name, cell]) => html("span", {}, `${name} `, html("b", {}, cell || "(missing)")))),
  )));
}

function errors({ rows, source }) {
  if (!rows.length) return [remark("Every validation row is predicted correctly.")];
  return [remark(`The validation rows of "${source}" with the highest loss.`), cards(rows)];
}

function labels({ count, of, commonest, rows }) {
  if (!count) return [remark("Confident learning doubts no label.")];
  const pairs = commonest.map(([label, predicted, times]) => `${number(times)} labelled "${label}" look like "${predicted}"`).join("; ");
  const about = `Confident learning doubts ${number(count)} of ${number(of)} labels. Of those, ${pairs}.`;
  const [first, others] = [rows.slice(0, 8), rows.slice(8)];
  const more = others.length > 0 && html("details", {}, html("summary", {}, `${others.length} more`), cards(others, "Likelier"));
  return [remark(`${about} These are the most doubtful. Check them: a hard row looks like a wrong label too.`), cards(first, "Likelier"), more];
}

function explanations(all) {
  document.getElementById("mistakes").classList.toggle("wide", !all.importances); // or it leaves a gap
  const draw = { importances, dependence, precision, reliability, errors, labels };
  return Object.fromEntries(Object.entries(all).map(([id, own]) => [id, own.absent ? [remark(own.absent)] : draw[id](own)]));
}
