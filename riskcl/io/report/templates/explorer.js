// The tables of groups and positions. Users' text only ever becomes text nodes.
"use strict";
const data = JSON.parse(document.getElementById("data").textContent);
const WHOLE_TREE = 40, MORE = 100, MOST_MORE = 1000;  // rows
const compareTexts = new Intl.Collator("en", {numeric: true}).compare;
const range = count => Array.from({length: count}, (_, at) => at);
const folded = text => text.toLowerCase().replaceAll("_", " ");
let opened = null;  // the table of a hierarchy and a row of it, or null for the total

function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

// A section's trail of opened groups, its choice of columns and its search.
class Controls {
  constructor(id, views, placeholder) {
    this.section = document.getElementById(id);
    this.trail = element("nav");
    const options = views.map(view => element("option", {}, view.name));
    this.view = element("select", {hidden: views.length < 2, ariaLabel: "Figures", onchange: () => this.restart()}, ...options);
    this.search = element("input", {type: "search", placeholder, ariaLabel: placeholder, oninput: () => this.restart()});
    this.section.querySelector("table").before(element("div", {className: "controls"}, this.trail, this.view, this.search));
    this.listings = [];
  }

  restart() {
    const steps = opened ? opened.tree.ancestry(opened.row).map(row => [opened.tree.names[row], {...opened, row}]) : [];
    this.trail.replaceChildren(...[["Total", null], ...steps].map(([name, group], at) =>
      at == steps.length ? element("span", {}, name) : element("button", {onclick: () => openGroup(group)}, name)));
    this.words = folded(this.search.value).split(/\s+/).filter(Boolean);
    for (const listing of this.listings) {
      listing.more = 0;
      listing.draw();
    }
  }

  finds(text) {
    text = folded(text);
    return this.words.every(word => text.includes(word));
  }
}

class Listing {
  constructor(table, controls) {
    Object.assign(this, table, {controls, sorting: null});
    this.table = controls.section.querySelectorAll("table")[controls.listings.length];
    controls.listings.push(this);
    for (const column of this.columns) column.values ??= column.codes.map(code => column.texts[code]);
    this.nameColumn = {heading: this.heading, values: this.names, texts: true};
    this.format = new Intl.NumberFormat("en", {minimumFractionDigits: this.decimals, maximumFractionDigits: this.decimals}).format;
  }

  draw() {
    const view = this.views[this.controls.view.selectedIndex];
    this.shown = view.columns.map(at => this.columns[at]);
    const ranking = this.shown.filter(column => column.loss);
    this.byLoss = {column: ranking[0], sign: -ranking[0].loss};
    this.barred = ranking.length == 1;
    if (![this.nameColumn, ...this.shown].includes(this.sorting?.column)) this.sorting = null;
    this.table.style.cssText = view.style;
    this.table.className = this.barred ? "with-bars" : "";
    const body = element("tbody", {}, ...this.lines());
    this.table.replaceChildren(element("thead", {}, this.headings()), body);
  }

  // Empty texts go last either way.
  sorted(rows, usual) {
    const {column: {values, texts}, sign} = this.order = this.sorting ?? usual;
    if (!texts) return rows.sort((a, b) => sign * (values[a] - values[b]));
    return rows.sort((a, b) => !values[a] - !values[b] || sign * compareTexts(values[a], values[b]));
  }

  cell(tag, column, ...content) {
    return element(tag, column.width ? {className: "text", style: `--width: ${column.width}em`} : {}, ...content);
  }

  headings() {
    const cells = [this.nameColumn, ...this.shown].map((column, at) => {
      const sign = column == this.order.column ? this.order.sign : 0;
      const onclick = () => {
        this.sorting = {column, sign: -sign || (column.texts ? 1 : -column.loss || -1)};
        this.draw();
        this.table.querySelectorAll("th button")[at].focus();
      };
      const cell = this.cell("th", column, element("button", {onclick}, column.heading));
      if (sign) cell.ariaSort = sign > 0 ? "ascending" : "descending";
      return cell;
    });
    return element("tr", {}, ...cells, ...(this.barred ? [element("th", {className: "bar"})] : []));
  }

  // `figure` gives each column's text or amount, or null.
  line(properties, name, figure, bar = []) {
    const text = value => typeof value != "number" ? value ?? "" : this.format(value).replace(/^-(?=[0.]*$)/, "").replace("-", "\u2212");
    const cells = this.shown.map(column => this.cell("td", column, text(figure(column))));
    return element("tr", properties, name, ...cells, ...(this.barred ? [element("td", {className: "bar"}, ...bar)] : []));
  }

  sumLine(properties, name, rows) {
    const sum = column => this.adds && column.adds ? rows.reduce((sum, row) => sum + column.values[row], 0) : null;
    return this.line(properties, element("td", {}, name), sum);
  }

  // About `count` rows, and a line that stands for the rest and lists more of them. Until the reader sorts,
  // the largest gains follow that line.
  paged(rows, count, describe) {
    const {values, loss} = this.byLoss.column;
    const last = this.sorting ? 0 : rows.slice(-data.gains).filter(row => loss * values[row] < 0).length;
    const first = count - last + this.more;
    const rest = rows.length > first + last + 1 ? rows.slice(first, rows.length - last) : [];
    const listed = rest.length ? [...rows.slice(0, first), ...rows.slice(rows.length - last)] : rows;
    const largest = listed.reduce((most, row) => Math.max(most, Math.abs(values[row])), 0);
    const lines = listed.map(row => {
      const lost = loss * values[row];
      const bar = element("i", {className: lost > 0 ? "loss" : "gain", style: `width: ${100 * Math.abs(lost) / largest || 0}%`});
      return this.line(...describe(row), column => column.values[row], [bar]);
    });
    const onclick = () => {
      this.more += Math.min(this.more + MORE, MOST_MORE);
      this.draw();
    };
    const more = element("button", {}, `${rest.length.toLocaleString("en")} more`);
    if (rest.length) lines.splice(first, 0, this.sumLine({className: "opens more", onclick}, more, rest));
    return lines;
  }
}

// A hierarchy's groups. The row after them is the total.
class Tree extends Listing {
  constructor(table, controls) {
    super(table, controls);
    this.total = this.parents.length;
    this.children = this.names.map(() => []);
    this.parents.forEach((parent, row) => this.children[parent].push(row));
  }

  ancestry(row) {
    return row == this.total ? [] : [...this.ancestry(this.parents[row]), row];
  }

  under(row, arranged = rows => rows) {
    return arranged([...this.children[row]]).flatMap(child => [child, ...this.under(child, arranged)]);
  }

  lines() {
    this.table.hidden = Boolean(opened) && opened.tree != this;
    const top = opened?.tree == this ? opened.row : this.total, depth = this.ancestry(top).length;
    const path = row => this.ancestry(row).slice(depth).map(each => this.names[each]);
    const isSearch = this.controls.words.length > 0;
    let rows = this.under(top), count = data.listed;
    this.adds = !isSearch;  // a search may find groups within each other
    if (isSearch) {
      rows = this.sorted(rows.filter(row => this.controls.finds(path(row).join(" / "))), this.byLoss);
    } else if (rows.length > WHOLE_TREE) {
      rows = this.sorted([...this.children[top]], this.byLoss);
    } else {
      rows = this.under(top, siblings => this.sorted(siblings, this.byLoss));
      count = WHOLE_TREE;
    }
    const lines = this.paged(rows, count, row => {
      const names = path(row), indent = isSearch ? 0 : names.length - 1;
      const name = element("button", {}, names.slice(indent).join(" / "));
      const onclick = () => openGroup({tree: this, row});
      return [{className: "opens", onclick}, element("td", {style: `padding-left: ${0.5 + 1.3 * indent}em`}, name)];
    });
    return [...lines, this.line({className: "sum"}, element("td", {}, this.names[top]), column => column.values[top])];
  }
}

class Positions extends Listing {
  adds = true;

  note(row) {
    return this.labels.map(({texts, codes}) => texts[codes[row]]).filter(Boolean).join(" \u00b7 ");
  }

  lines() {
    let rows = range(this.names.length);
    if (opened) {
      const within = new Set([opened.row, ...opened.tree.under(opened.row)]);
      rows = rows.filter(row => within.has(opened.tree.members[row]));
    }
    if (this.controls.words.length) {
      const texts = [this.nameColumn, ...this.shown.filter(column => column.texts)];
      rows = rows.filter(row => this.controls.finds([this.note(row), ...texts.map(each => each.values[row])].join(" ")));
    }
    const lines = this.paged(this.sorted(rows, this.byLoss), data.listed, row =>
      [{}, element("td", {}, this.names[row], element("small", {}, this.note(row)))]);
    const count = `${rows.length.toLocaleString("en")} position${rows.length == 1 ? "" : "s"}`;
    return [...lines, this.sumLine({className: "sum"}, this.controls.words.length ? `${count} found` : count, rows)];
  }
}

function openGroup(group) {
  opened = group;
  sections[0].search.value = "";
  for (const controls of sections) controls.restart();
  const {top, height} = sections[0].section.getBoundingClientRect();
  if (top < 0 || top + height > innerHeight - 150) sections[0].section.scrollIntoView();
}

const sections = [new Controls("contributors", data.positions.views, "Search positions")];
new Positions(data.positions, sections[0]);
if (data.hierarchies.length) {
  sections.unshift(new Controls("groups", data.hierarchies[0].views, "Search groups"));
  for (const hierarchy of data.hierarchies) new Tree(hierarchy, sections[0]);
}
for (const controls of sections) controls.restart();
