// The grid of charts, with one cursor and one selection across them all.
import {Card} from './card.js';
import {byId, colorKey, element} from './dom.js';
import {spanText, timeText, valueText} from './format.js';

const LEAST_WIDTH = 340, USUAL_WIDTH = 480, LEAST_DRAG = 6, MOST_TOOLTIP_ROWS = 16;

export class Board {
  // `moves` has zoomTo(from, to) and zoomOut().
  constructor(moves) {
    this.node = byId('board');
    this.cards = new Map();
    this.moves = moves;
    this.pointer = null; // {card, x, y}
    this.drag = null; // {x, time}
    this.pressed = false; // a drag or a click is under way, which new contents would spoil
    this.node.addEventListener('pointerdown', event => this.press(event));
    this.node.addEventListener('pointermove', event => this.point(event));
    this.node.addEventListener('pointerup', event => this.release(event));
    this.node.addEventListener('dblclick', () => this.pointer && !this.pointer.card.elapsed && moves.zoomOut());
    for (const name of ['pointerleave', 'pointercancel']) this.node.addEventListener(name, () => this.leave());
    byId('content').addEventListener('scroll', () => this.leave());
  }

  // Several sources get a column each, if there is room.
  columnsFor(sources, charts = Infinity) {
    const fit = width => Math.max(1, Math.floor(this.node.clientWidth / width));
    return sources > 1 ? Math.min(sources, fit(LEAST_WIDTH)) : Math.max(1, Math.min(fit(USUAL_WIDTH), 3, charts));
  }

  // How many steps a chart has room for.
  resolution(sources, charts) {
    return Math.max(100, Math.round(this.node.clientWidth / this.columnsFor(sources, charts)) - 100);
  }

  // Anything that is not a chart, or nothing.
  showInstead(...nodes) {
    this.cards.forEach(card => card.close());
    this.cards.clear();
    this.node.style.setProperty('--columns', 1);
    if (nodes[0] !== this.node.firstChild || this.node.children.length > 1) this.node.replaceChildren(...nodes);
    this.leave();
  }

  show(figure) {
    const names = figure.sources.map(source => source.name)
      .filter(name => figure.charts.some(chart => chart.source === name));
    const columns = this.columnsFor(names.length, figure.charts.length), old = this.cards;
    const rows = Math.ceil(figure.charts.length / columns), room = byId('content').clientHeight / rows - 135;
    this.node.style.setProperty('--columns', columns);
    this.node.style.setProperty('--plot-height', `${Math.round(Math.min(Math.max(room, 160), 340))}px`);
    this.cards = new Map();
    const cards = figure.charts.map(chart => {
      let key = JSON.stringify([chart.source, chart.title, chart.style]);
      while (this.cards.has(key)) key += '+';
      const card = old.get(key) || new Card(), aligned = names.length > 1 && names.length === columns;
      old.delete(key);
      this.cards.set(key, card);
      card.node.style.gridArea = aligned ? `${chart.row + 1} / ${Math.max(names.indexOf(chart.source), 0) + 1}` : '';
      return card;
    });
    old.forEach(card => card.close());
    if (cards.length !== this.node.children.length || cards.some((card, i) => card.node !== this.node.children[i])) {
      this.node.replaceChildren(...cards.map(card => card.node));
    }
    cards.forEach((card, i) => card.show(figure, figure.charts[i]));
    if (this.pointer && !(cards.includes(this.pointer.card) && this.pointer.card.isOverTime)) this.leave();
    this.showCursor();
  }

  point(event) {
    const plot = event.target.closest('.plot'), card = this.drag ? this.pointer.card : plot && plot.parentNode.card;
    this.pointer = card && card.isOverTime ? {card, x: event.clientX, y: event.clientY} : null;
    this.showCursor();
  }

  press(event) {
    this.pressed = event.button === 0;
    this.point(event);
    if (event.button !== 0 || !this.pointer || this.pointer.card.elapsed) return;
    this.drag = {x: event.clientX, time: this.pointer.card.timeAt(event.clientX)};
    this.pointer.card.plot.setPointerCapture(event.pointerId);
  }

  release(event) {
    this.point(event);
    const selected = this.selected();
    this.drag = null;
    this.pressed = false;
    this.showCursor();
    if (selected) this.moves.zoomTo(...selected);
  }

  leave() {
    this.pointer = this.drag = null;
    this.pressed = false;
    this.showCursor();
  }

  selected() {
    if (!this.drag || Math.abs(this.pointer.x - this.drag.x) < LEAST_DRAG) return null;
    return [this.drag.time, this.pointer.card.timeAt(this.pointer.x)].sort((a, b) => a - b);
  }

  showCursor() {
    const {pointer} = this, selected = this.selected();
    const column = pointer && pointer.card.columnAt(pointer.card.timeAt(pointer.x));
    this.cards.forEach(card => card.showCursor(column, selected));
    byId('tooltip').hidden = !pointer;
    if (pointer) showTooltip(pointer, column, selected);
  }
}

function showTooltip({card, x, y}, column, selected) {
  const {chart, figure} = card, tooltip = byId('tooltip'), time = figure.start + column * figure.step;
  const when = selected ? `Zoom to ${spanText(selected[1] - selected[0])}`
    : card.elapsed ? `${spanText(time)} from the start` : timeText(time, figure.step);
  const ranged = series => series.min && series.min[column] !== series.max[column];
  const rows = selected ? [] : card.shown.filter(series => series.mean[column] !== null)
    .sort((a, b) => b.mean[column] - a.mean[column]).slice(0, MOST_TOOLTIP_ROWS);
  const remark = selected ? '' : !rows.length ? ' · no values'
    : rows.some(ranged) ? ` · mean and range of ${spanText(figure.step)}` : '';

  tooltip.replaceChildren(element('div.when', null, when + remark), ...rows.flatMap(series => [
    colorKey(series.color),
    element('span.cut', null, series.label),
    element('b', null, valueText(series.mean[column], chart)),
    element('span.faint', null,
      ranged(series) && `${valueText(series.min[column], chart)} – ${valueText(series.max[column], chart)}`),
  ]));
  const {offsetWidth: width, offsetHeight: height} = tooltip;
  tooltip.style.left = `${Math.max(4, x + width + 20 < innerWidth ? x + 16 : x - width - 16)}px`;
  tooltip.style.top = `${Math.max(4, Math.min(y + 16, innerHeight - height - 4))}px`;
}
