// Words that play, in a transcript and along the audio. The explorer imports this, and the others include it.

const MARGIN_SECONDS = 0.04;
const AROUND_UNSPOKEN_SECONDS = 0.5;
const LANES = 3;
const LABEL_GAP_PIXELS = 5;
const LEGIBLE_SHARE = 0.75;
const MOST_ZOOM = 64;
const MOST_PIXELS_A_SECOND = 1000;
const TICKS = 6;

function part(tag, className, ...children) {
  const element = Object.assign(document.createElement(tag), { className });
  element.append(...children);
  return element;
}

// The least of 1, 2 and 5 times a power of ten that is at least this.
export function rounded(value) {
  const power = 10 ** Math.floor(Math.log10(value));
  return Number(([1, 2, 5, 10].find((factor) => factor * power >= value) * power).toPrecision(1));
}

export function placed(element, side, share) {
  element.style[side] = `${100 * share}%`;
  return element;
}

export function ticks(low, high, most, side, unit) {
  const step = rounded((high - low) / most);
  const [first, last] = [Math.ceil(low / step), Math.floor(high / step + 1e-9)];
  const values = Array.from({ length: last - first + 1 }, (_, index) => Number(((first + index) * step).toPrecision(6)));
  return values.map((value) => placed(part("span", "", `${value} ${unit}`), side, (value - low) / (high - low)));
}

const timesOf = ({ dataset }) => ({ start: Number(dataset.start), end: Number(dataset.end) });

// Tab stops at the first doubtful word, or else at the first one, and the arrow keys lead to the others.
export function makePlayable(transcript, play, isHeld = () => true) {
  const words = [...transcript.querySelectorAll(".word")].filter((word) => isHeld(timesOf(word)));
  const first = words.find((word) => word.matches(".doubtful")) ?? words[0];
  const forward = transcript.dir === "rtl" ? -1 : 1;
  words.forEach((word, index) => {
    Object.assign(word, { role: "button", tabIndex: word === first ? 0 : -1 });
    word.onclick = () => play(timesOf(word));
    word.onfocus = () => words.forEach((each) => (each.tabIndex = each === word ? 0 : -1));
    word.onkeydown = (event) => {
      const next = { ArrowRight: index + forward, ArrowLeft: index - forward, Home: 0, End: words.length - 1 }[event.key];
      if (event.altKey || event.ctrlKey || event.metaKey) return;
      if (next !== undefined) words[next]?.focus();
      else if (["Enter", " "].includes(event.key)) play(timesOf(word));
      else return;
      event.preventDefault();
      event.stopPropagation();
    };
  });
}

// `audio` holds so many `seconds` of a clip, from `offset` on. `above` is drawn over the picture, and zooms with it.
export class Timeline {
  constructor({ audio, picture, seconds, offset = 0, labels, above = [], onZoom }) {
    Object.assign(this, { audio, seconds, offset, onZoom, zoom: 1 });
    this.words = labels.filter((word) => this.holds(word)).map((word) => this.drawn(word));
    this.cursor = part("i", "cursor");
    this.times = part("div", "times");
    this.hint = part("small", "hint", "Zoom in to see the words here.");
    this.hint.hidden = true;
    const lanes = part("div", "words", ...this.words.flatMap(({ bar, label }) => [bar, label]), this.hint);
    Object.assign(lanes, { lang: "", hidden: !this.words.length });
    this.track = part("div", "track", ...above, part("div", "spectrogram", picture, this.cursor), this.times, lanes);
    this.element = part("div", "timeline", this.track);
    this.buttons = [["−", "Zoom out", 0.5], ["+", "Zoom in", 2]].map(([sign, title, factor]) =>
      Object.assign(part("button", "zoom repeats", sign), { title, ariaLabel: title, onclick: () => this.zoomBy(factor) }),
    );
    picture.draggable = false;
    picture.onclick = (event) => (audio.currentTime = (seconds * event.offsetX) / picture.clientWidth);
    this.element.addEventListener("wheel", (event) => this.onWheel(event), { passive: false });
    audio.addEventListener("play", () => this.follow());
    audio.addEventListener("timeupdate", () => this.showTime()); // a hidden tab draws no frames
    audio.addEventListener("pause", () => audio.paused && (this.excerpt = null));
    new ResizeObserver(() => this.arrange()).observe(this.element);
    this.zoomBy(1);
  }

  holds({ start, end }) {
    return end >= this.offset && start <= this.offset + this.seconds + MARGIN_SECONDS;
  }

  shareAt(time) {
    return Math.min(Math.max((time - this.offset) / this.seconds, 0), 1);
  }

  drawn(word) {
    const look = `${word.kind}${word.doubtful ? " doubtful" : ""}`;
    const [from, to] = [this.shareAt(word.start), this.shareAt(word.end)];
    const bar = placed(placed(part("i", look), "left", from), "width", to - from);
    const label = part("bdi", look, word.text || "no text");
    for (const each of [bar, label]) Object.assign(each, { title: `${word.text} ${word.title}`.trim(), onclick: () => this.play(word) });
    return { ...word, bar, label, middle: (from + to) / 2 };
  }

  // Each label takes the first lane that has room for it, and the doubtful ones choose first.
  arrange() {
    const width = this.track.clientWidth;
    const sizes = this.words.map(({ label }) => label.offsetWidth);
    const lanes = Array.from({ length: LANES }, () => []);
    const places = this.words.map((word, index) => {
      const left = Math.max(Math.min(word.middle * width - sizes[index] / 2, width - sizes[index]), 0);
      return { word, left, right: left + sizes[index] + LABEL_GAP_PIXELS };
    });
    const rank = ({ word }) => word.doubtful * (word.kind === "spoken" ? 1 : 2);
    for (const place of places.sort((one, other) => rank(other) - rank(one))) {
      place.lane = lanes.findIndex((lane) => lane.every(({ left, right }) => right <= place.left || place.right <= left));
      lanes[place.lane]?.push(place);
    }
    const isLegible = lanes.flat().length >= LEGIBLE_SHARE * places.length; // a few words by chance would mislead
    for (const { word, left, lane } of places) {
      const isShown = lane >= 0 && (isLegible || (word.doubtful && lane < LANES - 1));
      Object.assign(word.label.style, { left: `${left}px`, visibility: isShown ? "" : "hidden" });
      word.label.style.setProperty("--lane", Math.max(lane, 0));
    }
    this.hint.hidden = isLegible;
  }

  // What is `at` so many pixels from the left edge stays there. Without it, the cursor or a doubtful word is centred.
  zoomBy(factor, at) {
    const { clientWidth: view, scrollLeft } = this.element;
    const most = Math.max(Math.min((MOST_PIXELS_A_SECOND * this.seconds) / (view || 1), MOST_ZOOM), 1);
    const shareOf = (pixels) => (scrollLeft + pixels) / (view * this.zoom);
    const sights = [this.audio.currentTime / this.seconds, ...this.words.filter((word) => word.doubtful).map((word) => word.middle)];
    const sight = at === undefined && sights.find((share) => share > shareOf(0) && share < shareOf(view));
    const share = sight || shareOf(at ?? view / 2);
    this.zoom = Math.min(Math.max(this.zoom * factor, 1), most);
    placed(this.track, "width", this.zoom);
    this.element.scrollLeft = share * view * this.zoom - (at ?? view / 2);
    this.times.replaceChildren(...ticks(this.offset, this.offset + this.seconds, TICKS * this.zoom, "left", "s"));
    this.buttons[0].ariaDisabled = this.zoom === 1;
    this.buttons[1].ariaDisabled = this.zoom === most;
    this.arrange();
    if (this.zoom > 1) this.onZoom?.();
  }

  onWheel(event) {
    if (!event.ctrlKey) return; // a pinch on a touchpad has it too
    event.preventDefault();
    this.zoomBy(2 ** (-event.deltaY / 200), event.clientX - this.element.getBoundingClientRect().left);
  }

  play({ start, end }) {
    const margin = end > start ? MARGIN_SECONDS : AROUND_UNSPOKEN_SECONDS;
    this.excerpt = [Math.max(start - margin - this.offset, 0), end + margin - this.offset];
    this.audio.currentTime = this.excerpt[0];
    this.audio.play().catch(() => {}); // something else may cut it off as it starts
  }

  follow() {
    cancelAnimationFrame(this.frame);
    this.showTime();
    if (!this.audio.paused) this.frame = requestAnimationFrame(() => this.follow());
  }

  showTime() {
    const { audio, element, excerpt } = this;
    const time = audio.currentTime;
    if (excerpt && (time >= excerpt[1] || time < excerpt[0] - MARGIN_SECONDS)) {
      this.excerpt = null;
      if (time >= excerpt[1] && !audio.seeking) audio.pause();
    }
    placed(this.cursor, "left", time / this.seconds);
    const [now, before] = [time / this.seconds, this.share ?? 0].map((share) => share * this.track.clientWidth - element.scrollLeft);
    const isInView = (pixels) => pixels >= 0 && pixels <= element.clientWidth;
    // The view follows the cursor, unless the person has scrolled away from it.
    if (!isInView(now) && (isInView(before) || audio.seeking || excerpt)) element.scrollLeft += now - element.clientWidth / 4;
    this.share = time / this.seconds;
  }
}

// The page and notebooks describe their timelines in the markup.
for (const holder of document.querySelectorAll("[data-timeline]")) {
  const row = holder.closest("article, .corpuslint");
  const timeline = new Timeline({ ...JSON.parse(holder.dataset.timeline), audio: row.querySelector("audio"), picture: holder.querySelector("img") });
  delete holder.dataset.timeline;
  holder.append(timeline.element);
  holder.style.display = "";
  timeline.audio.after(...timeline.buttons);
  makePlayable(row.querySelector(".transcript"), (word) => timeline.play(word), (word) => timeline.holds(word));
}
