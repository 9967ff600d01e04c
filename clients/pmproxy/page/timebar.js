// The window of time: presets, panning, zooming, pausing, and a dialog for exact times.
import {byId, element, renew} from './dom.js';
import {parseTime, periodText, timeText, usesUtc, useUtc} from './format.js';
import {go} from './state.js';

const SPANS = [['1m', '-60'], ['5m', '-300'], ['15m', '-900'], ['1h', '-3600'], ['6h', '-21600'], ['1d', '-86400'],
  ['7d', '-604800'], ['All', 'first']];
const LEAST_SPAN = 2, LONGEST_SPAN = 3650 * 86400;
const rounded = time => String(Math.round(time * 1000) / 1000);

// The API's `from` and `to`. With no choice made, it is the last minutes of what grows, and all of what does not.
export function windowOf(state, sources) {
  const from = state.from || (sources.some(source => source.growing) ? '-300' : 'first');
  return {from: from === 'first' ? null : from, to: state.to};
}

export class Timebar {
  // `redraw` is called when the zone changes.
  constructor(redraw) {
    this.now = null; // {from, to, first, last, growing, following}
    const actions = {earlier: () => this.pan(-0.5), later: () => this.pan(0.5), wider: () => this.zoomOut(),
      live: () => this.togglePause(), range: () => this.openPicker()};
    const keys = {ArrowLeft: actions.earlier, ArrowRight: actions.later, '-': actions.wider, ' ': actions.live,
      '+': () => this.zoom(0.5), '=': () => this.zoom(0.5)};
    for (const [id, action] of Object.entries(actions)) byId(id).onclick = () => this.now && action();
    document.addEventListener('keydown', event => {
      const taken = event.target.closest(event.key === ' ' ? 'input, select, button, summary' : 'input, select');
      if (!keys[event.key] || !this.now || taken || event.ctrlKey || event.metaKey || event.altKey) return;
      event.preventDefault();
      keys[event.key]();
    });
    byId('picker').querySelector('form').onsubmit = event => this.submitPicker(event, redraw);
  }

  // `period` has the `from` and `to` that are being shown.
  show(state, sources, period) {
    const recorded = sources.filter(source => source.last), chosen = windowOf(state, sources).from || 'first';
    const growing = sources.some(source => source.growing), following = growing && !state.to;
    this.now = period && {from: period.from, to: period.to, growing, following,
      first: Math.min(period.to, ...recorded.map(source => source.first)),
      last: recorded.length ? Math.max(...recorded.map(source => source.last)) : period.to};
    renew(byId('spans'), [chosen, state.to], () => SPANS.map(([name, from]) =>
      element('button', {'aria-pressed': from === chosen && !state.to, onclick: () => go({from, to: null})}, name)));
    byId('range').textContent = period ? periodText(period.from, period.to) : '…';
    byId('live').hidden = !growing;
    renew(byId('live'), following, () => following ? [element('span.dot.up'), 'Live'] : ['Paused']);
  }

  // A window that reaches the latest values keeps up with them.
  moveTo(to, wantedSpan) {
    const {first, last, growing} = this.now, span = Math.min(Math.max(wantedSpan, LEAST_SPAN), LONGEST_SPAN);
    const end = Math.max(to, first + Math.min(span, last - first));
    if (!growing && span >= last - first) go({from: 'first', to: null});
    else if (end >= last) go({from: rounded(-span), to: null});
    else go({from: rounded(end - span), to: rounded(end)});
  }

  zoomTo(from, to) {
    const widening = Math.max(LEAST_SPAN - (to - from), 0) / 2;
    go({from: rounded(from - widening), to: rounded(to + widening)});
  }

  zoom(factor) {
    const {from, to, following} = this.now, span = (to - from) * factor;
    this.moveTo(following ? Infinity : (from + to + span) / 2, span);
  }

  zoomOut() {
    this.zoom(2);
  }

  pan(share) {
    const {from, to} = this.now;
    this.moveTo(to + share * (to - from), to - from);
  }

  togglePause() {
    const {from, to, growing, following} = this.now;
    if (following) this.zoomTo(from, to);
    else if (growing) this.moveTo(Infinity, to - from);
  }

  // What a link must change in order to show the same later.
  frozen() {
    return this.now && this.now.following ? {from: rounded(this.now.from), to: rounded(this.now.to)} : {};
  }

  openPicker() {
    const fields = byId('picker').querySelector('form').elements;
    for (const end of ['from', 'to']) {
      fields[end].value = fields[end].defaultValue = timeText(this.now[end]);
      fields[end].oninput = () => [fields.from, fields.to].forEach(field => field.setCustomValidity(''));
      fields[end].setCustomValidity('');
    }
    fields.utc.checked = usesUtc();
    byId('picker').showModal();
  }

  submitPicker(event, redraw) {
    const {from, to, utc} = event.target.elements, times = [from, to].map(field => parseTime(field.value));
    if (event.submitter && event.submitter.value === 'cancel') return;
    const wrong = Number.isNaN(times[0]) ? from : !(times[1] > times[0]) && to;
    if (wrong) {
      wrong.setCustomValidity(times.some(Number.isNaN) ? 'Write it as 2026-03-04 13:07:47' : 'This must be later');
      wrong.reportValidity();
      event.preventDefault();
      return;
    }
    useUtc(utc.checked);
    if ([from, to].some(field => field.value !== field.defaultValue)) this.zoomTo(...times);
    else redraw();
  }
}
