// Numbers as people type them: "2.5", "8,5", "7,000", "1 000 000", "5M", "20%" and "$3".

const PLAIN = /^[+-]?(\d+\.?\d*|\.\d+)(e[+-]?\d+)?$/i;
const GROUPED_BY_COMMAS = /^[+-]?[1-9]\d{0,2}(,\d{2,3})*,\d{3}(\.\d*)?$/;
const GROUPED_BY_POINTS = /^[+-]?[1-9]\d{0,2}(\.\d{3})+(,\d*)?$/;
const GROUPED_BY_SPACES = /^[+-]?[1-9]\d{0,2}([\s'’]\d{3})+([.,]\d*)?$/;
const ONE_MARK_AND_THREE_DIGITS = /^[+-]?[1-9]\d{0,2}([.,])\d{3}$/;
const CURRENCY_SIGN = /^(?:[A-Z]{0,2}\p{Sc}|[A-Z]{3})|(?:\p{Sc}|[A-Z]{3})$/u;

const LOCAL_PARTS = new Intl.NumberFormat(undefined, { numberingSystem: "latn" }).formatToParts(1234567.5);
const [DECIMAL_MARK, THOUSANDS_MARK] = ["decimal", "group"].map(
  (wanted) => LOCAL_PARTS.find(({ type }) => type === wanted)?.value ?? "",
);

/** @type {Record<string, number>} */
const MULTIPLIERS = { k: 1e3, K: 1e3, M: 1e6, million: 1e6, billion: 1e9 };

/**
 * Rounds away what binary arithmetic adds, as in 0.07 × 100.
 * @param {number} value
 */
export const tidy = (value) => Number(value.toPrecision(14));

/**
 * A number with the decimal mark of the browser's locale, as `readNumber` reads it back.
 * @param {number} value
 */
export const writeNumber = (value) =>
  value.toLocaleString("en-US", { useGrouping: false, maximumFractionDigits: 20 }).replace(".", DECIMAL_MARK);

/**
 * The number in `text`, with a percentage as a fraction, or else what to tell the user.
 *
 * One mark before three digits may stand for thousands or for decimals, and the browser's locale decides. The
 * user is asked if the locale has no such mark, or if it would make a count such as "7.000" into 7.
 * @param {string} text
 * @param {string} kind "count", "percent", or any other kind of field.
 * @param {string} [currency] That of an amount, whose sign or code may be typed with it.
 * @returns {{value: number} | {mistake: string}}
 */
export function readNumber(text, kind, currency) {
  let bare = text.normalize("NFKC").trim().replace("−", "-");
  const [sign] = bare.match(CURRENCY_SIGN) ?? [];
  if (currency && sign && /\d/.test(bare)) {
    if (!signsOf(currency).includes(sign))
      return { mistake: `This amount is in ${currency}. Convert it, or change the currency.` };
    bare = bare.replace(CURRENCY_SIGN, "").trim();
  }
  const [, digits = "", suffix = ""] = bare.match(/^(.*?)\s*(%|k|K|M|million|billion)?$/s) ?? [];
  const [, mark] = digits.match(ONE_MARK_AND_THREE_DIGITS) ?? [];
  const [thousands, decimals] = [digits.replace(/[.,]/, ""), digits.replace(",", ".")];
  const isRoundCount = kind === "count" && digits.endsWith("00");
  if (mark && mark !== THOUSANDS_MARK && (mark !== DECIMAL_MARK || isRoundCount))
    return { mistake: `Is that ${thousands} or ${writeNumber(Number(decimals))}? Type one of the two.` };
  const byLocale = mark === THOUSANDS_MARK ? thousands : decimals;
  const plain = mark ? byLocale : withoutGrouping(digits).replace(",", ".");
  const value = Number(plain) * (MULTIPLIERS[suffix] ?? 1);
  const isPercentage = kind === "percent" || kind === "percentile";
  if (!PLAIN.test(plain) || !Number.isFinite(value) || (suffix === "%" && !isPercentage)) {
    return {
      mistake: `Type a number alone, such as ${kind === "count" ? "1000" : `20 or ${writeNumber(2.5)}`}.`,
    };
  }
  return { value: tidy(kind === "percent" ? value / 100 : value) };
}

/**
 * Such as "USD", "$" and "US$".
 * @param {string} currency
 */
function signsOf(currency) {
  const signIn = (/** @type {string} */ locale, /** @type {"symbol" | "narrowSymbol"} */ currencyDisplay) =>
    new Intl.NumberFormat(locale, { style: "currency", currency, currencyDisplay })
      .formatToParts(1)
      .find(({ type }) => type === "currency")?.value;
  return [currency, signIn("en-001", "symbol"), signIn("en", "narrowSymbol")];
}

/** @param {string} digits */
function withoutGrouping(digits) {
  if (PLAIN.test(digits)) return digits;
  if (GROUPED_BY_COMMAS.test(digits)) return digits.replaceAll(",", "");
  if (GROUPED_BY_POINTS.test(digits)) return digits.replaceAll(".", "");
  return GROUPED_BY_SPACES.test(digits) ? digits.replace(/[\s'’]/g, "") : digits;
}

/**
 * Numbers with spaces or semicolons between them. Commas alone separate them only where nothing else does,
 * so "1,5 1,5" is two numbers.
 * @param {string} text
 * @returns {{value: number[]} | {mistake: string}}
 */
export function readNumbers(text) {
  const separator = /[\s;]/.test(text.trim()) ? /,?[\s;]+|,$/ : ",";
  const value = [];
  for (const word of text.trim().split(separator).filter(Boolean)) {
    const read = readNumber(word, "number");
    if ("mistake" in read) return { mistake: `“${word}”: ${read.mistake}` };
    value.push(read.value);
  }
  return { value };
}
