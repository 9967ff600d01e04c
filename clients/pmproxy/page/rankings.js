// The forms above "what changed", "what varies" and "what correlates", and the requests that they make.
import {byId, element, renew} from './dom.js';
import {parseTime, periodText, timeText} from './format.js';
import {go} from './state.js';

const USUAL_TOP = 12, MOST_TOP = 192;
const SHIFTS = {'An hour before': 3600, 'A day before': 86400, 'A week before': 604800};
const EXPLANATIONS = {
  compare: 'The clearest and largest changes come first.',
  interesting: 'Series that swing widely, and for longer than a moment, come first.',
  pivot: 'Series that rise and fall most closely with the pivot come first.',
};
let shown = null; // the latest figure

export function rankingParameters(state) {
  const shared = {metric: (state.within || '').split(/[\s,]+/).filter(Boolean), top: state.top || USUAL_TOP};
  if (state.page === 'pivot') return {...shared, pivot: state.pivot, per_unit: state.per_unit};
  if (state.page !== 'compare') return shared;
  return {...shared, baseline: state.baseline, baseline_from: state.baseline_from, baseline_to: state.baseline_to};
}

const textField = (name, value, more = {}) =>
  element('input', {name, value: value || '', spellcheck: false, autocomplete: 'off', ...more});

function timeField(state, name) {
  return textField(name, timeText(Number(state[name])), {onchange: ({target}) => {
    const time = parseTime(target.value);
    target.setCustomValidity(Number.isNaN(time) ? 'Write it as 2026-03-04 13:07:47' : '');
    if (target.reportValidity()) go({[name]: time});
  }});
}

function baselineFields(state, others) {
  const none = {baseline: null, baseline_from: null, baseline_to: null};
  const shifted = shift => () => (shown ? {...none, from: shown.from, to: shown.to,
    baseline_from: shown.from - (shift || shown.to - shown.from),
    baseline_to: shown.to - (shift || shown.to - shown.from)} : none);
  const choices = [
    ['The time just before', () => none, true],
    ...Object.entries(SHIFTS).map(([title, shift]) => [title, shifted(shift), false]),
    ['Another time', shifted(0), state.baseline_from],
    ...others.map(({name}) => [name, () => ({...none, baseline: name}), state.baseline === name]),
  ];
  const select = element('select', {name: 'baseline', onchange: () => go(choices[select.selectedIndex][1]())},
    ...choices.map(([title]) => element('option', null, title)));
  select.selectedIndex = choices.map(([, , current]) => Boolean(current)).lastIndexOf(true);
  return [element('label', null, 'Against', select), state.baseline_from &&
    element('label', null, timeField(state, 'baseline_from'), 'to', timeField(state, 'baseline_to'))];
}

function pivotFields(state, metrics) {
  return [
    element('label', null, 'Pivot', textField('pivot', state.pivot, {list: 'names', placeholder: 'METRIC[INSTANCE]',
      onchange: ({target}) => go({pivot: target.value.trim()})})),
    element('datalist', {id: 'names'}, ...metrics.filter(metric => metric.type !== 'string')
      .map(metric => element('option', {value: metric.name}))),
    element('label', null, element('input', {type: 'checkbox', name: 'per_unit', checked: state.per_unit === '1',
      onchange: ({target}) => go({per_unit: target.checked ? 1 : null})}), 'Per unit of it, over time'),
  ];
}

export function showRankingForm(state, source, sources, metrics) {
  const others = sources.filter(other => other.recorded && other.name !== source.name);
  renew(byId('controls'), [state, others.map(other => other.name), metrics.length], () => [
    element('form.card', {onsubmit: event => event.preventDefault()},
      ...(state.page === 'compare' ? baselineFields(state, others) : []),
      ...(state.page === 'pivot' ? pivotFields(state, metrics) : []),
      element('label', null, 'Within', textField('within', state.within, {placeholder: 'all metrics, or: disk mem.util',
        onchange: ({target}) => go({within: target.value.trim()})})),
      element('button', {id: 'more', type: 'button', hidden: true,
        onclick: () => go({top: Math.min(2 * (state.top || USUAL_TOP), MOST_TOP)})}, 'Show more'),
      element('p', {id: 'outcome'}, EXPLANATIONS[state.page]))]);
}

export function showOutcome(state, figure) {
  const windows = state.page !== 'compare' ? ''
    : `After: ${periodText(figure.from, figure.to)}. Before: ${periodText(figure.baseline_from, figure.baseline_to)}. `;
  const top = Number(state.top || USUAL_TOP);
  shown = figure;
  byId('more').hidden = figure.charts.length < top || figure.ranked <= top || top >= MOST_TOP;
  byId('outcome').textContent = `${windows}${figure.examined} series were examined. ${EXPLANATIONS[state.page]}`;
}
