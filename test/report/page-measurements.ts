// These functions are serialized and run in the page, so they cannot reference anything outside their own bodies.

export function openAllDetails() {
  // The collection is live, so it includes the cards of a group that has just been opened.
  for (const details of document.getElementsByTagName('details')) {
    details.dispatchEvent(new Event('reveal'));
    details.open = true;
  }
}

/** Returns a message for each text node that overlaps another, or overflows its card or the window. */
export function findLayoutFaults() {
  const faults = [];
  const boxes = [];
  const walker = document.createTreeWalker(document.body, NodeFilter.SHOW_TEXT);
  const range = document.createRange();
  for (let node = walker.nextNode(); node; node = walker.nextNode()) {
    if (!node.data.trim() || !node.parentElement.checkVisibility() || node.parentElement.closest('select')) continue;
    const card = node.parentElement
      .closest('.finding, .group, .panel, .note, .tiles > li, html')
      .getBoundingClientRect();
    range.selectNodeContents(node);
    for (const { left, right, top, bottom, height } of range.getClientRects()) {
      if (left < card.left - 1 || right > card.right + 1) faults.push(`"${node.data}" overflows its card`);
      // A line box is taller than its glyphs.
      boxes.push({ node, left, right, top: top + height / 5, bottom: bottom - height / 5 });
    }
  }
  boxes.sort((a, b) => a.top - b.top);
  for (const [index, box] of boxes.entries()) {
    for (let next = index + 1; boxes[next]?.top < box.bottom; next++) {
      const other = boxes[next];
      const overlap = Math.min(box.right, other.right) - Math.max(box.left, other.left);
      if (overlap > 1 && other.node !== box.node) faults.push(`"${box.node.data}" overlaps "${other.node.data}"`);
    }
  }
  const { scrollWidth, clientWidth } = document.documentElement;
  if (scrollWidth > clientWidth) faults.push('the page scrolls horizontally');
  return faults;
}

/** Returns the lowest WCAG contrast ratio of any text, and of any mark, against its background. */
export function measureContrasts() {
  const getLuminance = (color) => {
    const [red, green, blue] = color.match(/[\d.]+/g).map((part) => {
      const fraction = part / 255;
      return fraction <= 0.04045 ? fraction / 12.92 : ((fraction + 0.055) / 1.055) ** 2.4;
    });
    return 0.2126 * red + 0.7152 * green + 0.0722 * blue;
  };
  const getBackgroundColor = (element) => {
    const { backgroundColor } = getComputedStyle(element);
    return /^rgba.*, 0\)$/.test(backgroundColor) ? getBackgroundColor(element.parentElement) : backgroundColor;
  };
  const getContrastRatio = (...colors) => {
    const [dark, light] = colors.map(getLuminance).sort((a, b) => a - b);
    return (light + 0.05) / (dark + 0.05);
  };
  const findVisible = (selector) =>
    [...document.querySelectorAll(selector)].filter((element) => element.checkVisibility());
  const texts = findVisible('body *').filter(({ childNodes }) => [...childNodes].some(({ data }) => data?.trim()));
  return {
    backgroundLuminance: getLuminance(getBackgroundColor(document.body)),
    text: Math.min(
      ...texts.map((element) => getContrastRatio(getComputedStyle(element).color, getBackgroundColor(element))),
    ),
    marks: Math.min(
      ...findVisible('.shape, .bar').map((element) =>
        getContrastRatio(getBackgroundColor(element), getBackgroundColor(element.parentElement)),
      ),
    ),
  };
}

export function isOnScreen(selector) {
  const { top } = document.querySelector(selector).getBoundingClientRect();
  return top > -1 && top < innerHeight;
}
