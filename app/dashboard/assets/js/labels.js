// Keeps the names on a map from covering each other. Their marks always stay.

const overlap = (a, b) =>
  a.left < b.right && b.left < a.right && a.top < b.bottom && b.top < a.bottom;

/** The severest alerts keep their names first, then the largest towns. */
export function hideCrowdedLabels(map) {
  const all = (selector) => [...map.getContainer().querySelectorAll(selector)];
  const alerts = all(".watch-mark.alerting").sort((a, b) => b.style.zIndex - a.style.zIndex);
  // All are measured before any is changed, so that the browser lays the page out once.
  const labels = [...alerts, ...all(".town")].map((mark) => [
    mark,
    mark.querySelector("span").getBoundingClientRect(),
  ]);
  const taken = [];
  for (const [mark, box] of labels) {
    const isCrowded = taken.some((other) => overlap(box, other));
    mark.classList.toggle("crowded", isCrowded);
    if (!isCrowded) taken.push(box);
  }
}
