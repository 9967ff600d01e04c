// Numbers and times as people read them, and the marks along an axis. Times are seconds since 1970.
import {preference} from './dom.js';

const MINUTE = 60, HOUR = 3600, DAY = 86400;
const powers = (base, names) => names.map((name, power) => [base ** power, name]);
const PREFIXES = {
  number: powers(1000, ['', 'k', 'M', 'G', 'T', 'P', 'E']),
  bytes: powers(1024, [' B', ' KiB', ' MiB', ' GiB', ' TiB', ' PiB', ' EiB']),
  seconds: [[1e-9, ' ns'], [1e-6, ' µs'], [1e-3, ' ms'], [1, ' s'], [MINUTE, ' min'], [HOUR, ' h'], [DAY, ' d']],
  percent: [[1, '%']],
};
const TIME_STEPS = [0.01, 0.02, 0.05, 0.1, 0.2, 0.5, 1, 2, 5, 10, 15, 30, ...[1, 2, 5, 10, 15, 30].map(n => n * MINUTE),
  ...[1, 2, 3, 6, 12].map(n => n * HOUR), ...[1, 2, 4, 7, 14].map(n => n * DAY)];
const MONTHS = ['Jan', 'Feb', 'Mar', 'Apr', 'May', 'Jun', 'Jul', 'Aug', 'Sep', 'Oct', 'Nov', 'Dec'];

// A unit is anything with the API's `prefixes` and `suffix`.
function prefixFor(size, unit) {
  const prefixes = PREFIXES[unit.prefixes];
  return prefixes.filter(([least]) => (size || 1) >= least * (1 - 1e-9)).pop() || prefixes[0];
}

function digitsOf(number, count) {
  const size = Math.abs(number);
  if (size >= 1e7 || (size && size < 1e-5)) return number.toExponential(2);
  return String(size >= 10 ** count ? Math.round(number) : Number(number.toPrecision(count)));
}

export function valueText(value, unit) {
  if (value === null || value === undefined || !Number.isFinite(value)) return '–';
  const [size, prefix] = prefixFor(Math.abs(value), unit);
  return digitsOf(value / size, Math.abs(value / size) < 0.1 ? 2 : 3) + prefix + unit.suffix;
}

// Round marks over `low` to `high`. An end that is not fixed moves outwards to a mark.
export function valueAxis({low, high, fixed_low: fixedLow, fixed_high: fixedHigh}, count, unit) {
  if (!(high - low > Math.abs(low) * 1e-9)) high = low + (Math.abs(low) / 10 || 1);
  const [size, prefix] = prefixFor(Math.max(Math.abs(low), Math.abs(high)), unit);
  const rough = (high - low) / Math.max(count - 1, 1) / size, power = 10 ** Math.floor(Math.log10(rough));
  const step = size * power * ([1, 2, 2.5, 5].find(round => round * power >= rough * (1 - 1e-9)) || 10);
  const first = (fixedLow ? Math.ceil(low / step - 1e-9) : Math.floor(low / step + 1e-9));
  const last = (fixedHigh ? Math.floor(high / step + 1e-9) : Math.ceil(high / step - 1e-9));
  const marks = Array.from({length: Math.min(last - first + 1, 50) || 0}, (_, i) => (first + i) * step)
    .map(v => ({v, label: v ? digitsOf(v / size, 10) + prefix + unit.suffix : '0'}));
  return {range: [fixedLow ? low : first * step, fixedHigh ? high : last * step], marks};
}

export function spanText(span) {
  if (span < MINUTE) return span && span < 1 ? `${Math.round(span * 1000)}ms` : `${Number(span.toFixed(2))}s`;
  const whole = Math.round(span);
  const parts = [[whole / DAY, 'd'], [whole % DAY / HOUR, 'h'], [whole % HOUR / MINUTE, 'm'], [whole % MINUTE, 's']];
  return parts.slice(parts.findIndex(([count]) => count >= 1)).slice(0, 2).filter(([count]) => count >= 1)
    .map(([count, name]) => Math.floor(count) + name).join(' ');
}

let inUtc = preference('utc') === 'true';
export const usesUtc = () => inUtc;

export function useUtc(wanted) {
  inUtc = wanted;
  preference('utc', String(wanted));
}

const offsetAt = time => (inUtc ? 0 : -new Date(time * 1000).getTimezoneOffset() * MINUTE);

// Such as 2026-03-04 13:07:47.250, in the chosen zone.
function stamp(time) {
  const date = new Date(Math.round((time + offsetAt(time)) * 1000));
  return Number.isNaN(date.getTime()) ? '' : date.toISOString().slice(0, 23).replace('T', ' ');
}

export const timeText = (time, step = 1) => stamp(time).slice(0, step < 1 ? 23 : 19);
const dayText = time => `${MONTHS[stamp(time).slice(5, 7) - 1]} ${Number(stamp(time).slice(8, 10))}`;

// NaN unless it is a date, perhaps with a time, as timeText writes them.
export function parseTime(text) {
  const parts = /^(\d{4}-\d\d-\d\d)(?:[ T](\d\d:\d\d(?::\d\d(?:\.\d+)?)?))?$/.exec(text.trim());
  return parts ? new Date(`${parts[1]}T${parts[2] || '00:00'}${inUtc ? 'Z' : ''}`).getTime() / 1000 : NaN;
}

export function periodText(from, to) {
  const clock = time => stamp(time).slice(11, to - from > 6 * HOUR ? 16 : 19);
  const year = stamp(from).slice(0, 4) === stamp(Date.now() / 1000).slice(0, 4) ? '' : ` ${stamp(from).slice(0, 4)}`;
  const lastDay = stamp(from).slice(0, 10) === stamp(to).slice(0, 10) ? '' : `${dayText(to)}, `;
  return `${dayText(from)}${year}, ${clock(from)} – ${lastDay}${clock(to)}${inUtc ? ' UTC' : ''}`;
}

// With `elapsed`, the times count from 0 and have no zone.
export function timeMarks(from, to, count, elapsed) {
  const least = (to - from) / Math.max(count, 1);
  const step = TIME_STEPS.find(round => round >= least) || Math.ceil(least / 30 / DAY) * 30 * DAY;
  const offset = elapsed ? 0 : offsetAt(from), marks = [];
  for (let n = Math.ceil((from + offset) / step); marks.length < 100; n++) {
    const time = n * step - (elapsed || step <= HOUR ? offset : offsetAt(n * step - offset));
    if (!(time <= to)) break;
    const text = stamp(time);
    const label = elapsed ? spanText(time)
      : step >= 30 * DAY ? text.slice(0, 10)
      : text.endsWith('00:00:00.000') ? dayText(time)
      : step < 1 ? text.slice(14, 22) : text.slice(11, step < MINUTE ? 19 : 16);
    marks.push({v: time, label});
  }
  return marks;
}
