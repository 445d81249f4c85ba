// Drawing the form again without disturbing the control that is in use.

/**
 * Afterwards the same field has the focus and the caret, at the same height in the window, even if the
 * drawing gave it another element or changed what is above it.
 * @param {HTMLElement} form
 * @param {() => void} draw
 */
export function keepingFocus(form, draw) {
  const before = document.activeElement;
  if (!before || !form.contains(before)) return draw();
  const { id, selectionStart: start, selectionEnd: end } = /** @type {HTMLInputElement} */ (before);
  const [group, { top }] = [before.closest("fieldset"), before.getBoundingClientRect()];
  draw();
  const after = id ? document.getElementById(id) : null;
  if (!after) {
    // A button that removed itself would leave the keyboard at the top of the page.
    if (document.activeElement === document.body)
      (group?.isConnected ? group : form.querySelector("fieldset"))?.focus({ preventScroll: true });
    return;
  }
  unfold(after);
  if (after !== document.activeElement) {
    after.focus({ preventScroll: true });
    if (after instanceof HTMLInputElement && start != null) after.setSelectionRange(start, end);
  }
  // On a wide screen the form scrolls by itself, and on a narrow one the window does.
  for (const scroller of [form, window]) {
    const shift = after.getBoundingClientRect().top - top;
    if (Math.abs(shift) >= 1) scroller.scrollBy(0, shift);
  }
}

/** @param {Element} element */
export function unfold(element) {
  for (let fold = element.closest("details"); fold; fold = fold.parentElement?.closest("details") ?? null) {
    fold.open = true;
  }
}

/**
 * Shows a message, with its field if it has one.
 * @param {Element | null} message
 */
export function bringIntoView(message) {
  if (!message) return;
  unfold(message);
  (message.closest(".field") ?? message).scrollIntoView({ block: "nearest" });
}
