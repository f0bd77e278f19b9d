import WaveSurfer from "./vendor/wavesurfer/wavesurfer.esm.js";
import { address, get } from "./api.js";
import { fill, make } from "./dom.js";

const cspNonce = document.querySelector("meta[name=style-nonce]").content;
const dark = matchMedia("(prefers-color-scheme: dark)");
const WAVE_HEIGHT = 64;
const SPEEDS = [0.5, 0.75, 1, 1.25, 1.5, 2];
const openPlayers = new Set();
let speed = 1;

// The least of 1, 2 and 5 times a power of ten that is at least this.
function rounded(value) {
  const power = 10 ** Math.floor(Math.log10(value));
  return Number(([1, 2, 5, 10].find((factor) => factor * power >= value) * power).toPrecision(1));
}

function placed(element, side, share) {
  element.style[side] = `${100 * share}%`;
  return element;
}

function ticks(top, most, side, label) {
  const step = rounded(top / most);
  const values = Array.from({ length: Math.floor(top / step + 1e-9) + 1 }, (_, index) => Number((index * step).toPrecision(6)));
  return values.map((value) => placed(make("span", {}, label(value)), side, value / top));
}

function colours() {
  const waveColor = getComputedStyle(document.body).getPropertyValue("--fixed");
  return { waveColor, progressColor: waveColor };
}

// A word that listening could not place has no length.
const placedWord = ([text, start, end], seconds) =>
  placed(make("bdi", { className: end > start ? "" : "error" }, text), "left", (start + end) / 2 / seconds);

export class Player {
  constructor(clip, words = []) {
    Object.assign(this, { clip, words });
    this.element = make("div", { className: "player" }, make("p", { className: "quiet" }, "Decoding…"));
    this.audio = make("audio", { controls: true, preload: "auto", defaultPlaybackRate: speed });
    this.audio.setAttribute("controlslist", "nodownload noplaybackrate"); // the browser's own menu would hold on to the keys
    // For its own button. The event comes late, when another player may have taken over.
    this.audio.onplay = () => this.audio.paused || this.stopOthers();
    openPlayers.add(this);
  }

  async load() {
    const path = `rows/${this.clip.row}`;
    const wave = await get(`${path}/waveform`).catch((error) => ({ unplayable: error.message }));
    if (!openPlayers.has(this)) return;
    this.caution = wave.caution && make("p", { className: "caution", role: "alert" }, wave.caution);
    if (wave.unplayable) {
      fill(this.element, this.caution, make("p", { className: "quiet" }, `Nothing to play: ${wave.unplayable}`));
      return;
    }
    const query = wave.caution ? { at: Date.now() } : {}; // a page remembers media by their URL, whatever the server says
    this.audio.src = address(`${path}/audio.wav`, query);
    this.draw(wave, address(`${path}/spectrogram.png`, query));
    if (this.startsAtOnce) this.start();
  }

  draw({ seconds, rate, peaks }, spectrogram) {
    const level = Math.min(rounded(Math.max(1e-4, ...peaks.flat().map(Math.abs))), 1);
    const [container, cursor] = [make("div", { className: "wave" }), make("i", { className: "cursor" })];
    const picture = make("img", { src: spectrogram, alt: `Spectrogram, 0 to ${rate / 2000} kHz`, draggable: false });
    picture.onclick = (event) => (this.audio.currentTime = (seconds * event.offsetX) / picture.clientWidth);
    const levels = [-level, 0, level].map((value, index) => placed(make("span", {}, `${value}`), "bottom", index / 2));
    const words = this.words.filter(([, start]) => start <= seconds).map((word) => placedWord(word, seconds));
    fill(
      this.element,
      this.caution,
      make("div", { className: "axis levels", title: "Level, where full scale is 1" }, levels),
      container,
      make("div", { className: "axis pitches" }, ticks(rate / 2000, 5, "bottom", (value) => `${value} kHz`)),
      make("div", { className: "spectrogram" }, picture, cursor),
      make("div", { className: "axis times" }, ticks(seconds, 6, "left", (value) => `${value} s`)),
      words.length > 0 && make("div", { className: "words", lang: "" }, words),
      make("div", { className: "controls" }, this.audio, this.speedMenu()),
      this.clip.cut && make("p", { className: "quiet" }, this.clip.cut),
    );
    this.surfer = WaveSurfer.create({
      container,
      cspNonce,
      media: this.audio,
      duration: seconds,
      peaks: peaks.map((side) => side.map((value) => value / level)),
      height: WAVE_HEIGHT,
      dragToSeek: true,
      cursorColor: "#e3ac4d",
      ...colours(),
    });
    this.surfer.on("timeupdate", (time) => placed(cursor, "left", time / seconds));
    this.recolour = () => this.surfer.setOptions(colours());
    dark.addEventListener("change", this.recolour);
  }

  speedMenu() {
    const onchange = ({ target }) => (this.audio.playbackRate = speed = Number(target.value));
    return make("select", { ariaLabel: "Speed", onchange }, SPEEDS.map((each) => new Option(`${each}×`, each, false, each === speed)));
  }

  start() {
    this.stopOthers();
    this.startsAtOnce = !this.surfer;
    if (this.surfer) this.audio.play().catch(() => {}); // the next row may cut it off as it starts
  }

  stop() {
    this.startsAtOnce = false;
    this.audio.pause();
  }

  stopOthers() {
    for (const each of openPlayers) if (each !== this) each.stop();
  }

  toggle() {
    if (this.startsAtOnce || !this.audio.paused) this.stop();
    else this.start();
  }

  close() {
    openPlayers.delete(this);
    this.stop();
    dark.removeEventListener("change", this.recolour);
    this.surfer?.destroy();
    this.audio.removeAttribute("src");
    this.audio.load(); // frees its connection, of which a browser has six
  }
}
