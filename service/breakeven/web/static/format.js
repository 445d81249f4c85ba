// Figures as words and digits. The pages are in English, so their numbers are too.

const LOCALE = "en-US";
export const SECONDS_PER_MONTH = 730 * 3600;

export const NONE = "–";

const formatted = (value, options) => (value == null ? NONE : value.toLocaleString(LOCALE, options));

/** Rounded to so many significant digits, but never in its whole part. */
export const number = (value, digits = 3) =>
  formatted(
    value,
    Math.abs(value) >= 10 ** digits ? { maximumFractionDigits: 0 } : { maximumSignificantDigits: digits },
  );

export const percent = (share) => formatted(share, { style: "percent", maximumSignificantDigits: 3 });

export const counted = (count, noun) => `${number(count)} ${noun}${count === 1 ? "" : "s"}`;

export const listed = (items) => new Intl.ListFormat(LOCALE).format(items);

/** `on_demand` gives "on demand". */
export const spaced = (code) => code.replaceAll("_", " ");

export const capitalized = (text) => text.charAt(0).toUpperCase() + text.slice(1);

export function duration(ms) {
  if (ms == null) return NONE;
  return ms < 999.5 ? `${number(ms)}\u00a0ms` : `${number(ms / 1000)}\u00a0s`;
}

export function traffic(requestsPerS) {
  const perMonth = formatted(requestsPerS * SECONDS_PER_MONTH, {
    notation: "compact",
    compactDisplay: "long",
    maximumSignificantDigits: 3,
  });
  return `${counted(requestsPerS, "request")} a second (${perMonth} a month)`;
}

function inCurrency(amount, currency, digits) {
  return formatted(amount, { style: "currency", currency, ...digits });
}

/** To the currency's smallest coin: cents for dollars, and whole yen. */
export const money = (amount, currency) => inCurrency(amount, currency, {});

/** Cents, and as many more digits as make three. */
export const unitCost = (amount, currency) =>
  amount > 0 && amount < 1
    ? inCurrency(amount, currency, { minimumSignificantDigits: 3, maximumSignificantDigits: 3 })
    : inCurrency(amount, currency, { minimumFractionDigits: 2, maximumFractionDigits: 2 });

/** A price with all its digits, so that a line can be checked by hand. */
export const quoted = (amount, currency) =>
  inCurrency(amount, currency, { minimumFractionDigits: 2, maximumFractionDigits: 10 });

export const axisMoney = (amount, currency) =>
  inCurrency(amount, currency, { notation: "compact", maximumSignificantDigits: 3 });
