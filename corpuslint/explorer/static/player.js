import WaveSurfer from "./vendor/wavesurfer/wavesurfer.esm.js";
import { address, get } from "./api.js";
import { fill, make } from "./dom.js";
import { Timeline, placed, rounded, ticks } from "./shared/timeline.js";

const cspNonce = document.querySelector("meta[name=style-nonce]").content;
const dark = matchMedia("(prefers-color-scheme: dark)");
const WAVE_HEIGHT = 64;
const SPEEDS = [0.5, 0.75, 1, 1.25, 1.5, 2];
const openPlayers = new Set();
let speed = 1;

function colours() {
  const waveColor = getComputedStyle(document.body).getPropertyValue("--fixed");
  return { waveColor, progressColor: waveColor };
}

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
    this.draw(wave, path, query);
    if (this.startsAtOnce) this.start(this.firstWord);
  }

  draw({ seconds, rate, peaks }, path, query) {
    const level = Math.min(rounded(Math.max(1e-4, ...peaks.flat().map(Math.abs))), 1);
    const scaled = (sides) => sides.map((side) => side.map((value) => value / level));
    const container = make("div", { className: "wave" });
    const picture = make("img", { src: address(`${path}/spectrogram.png`, query), alt: `Spectrogram, 0 to ${rate / 2000} kHz` });
    const levels = [-level, 0, level].map((value, index) => placed(make("span", {}, `${value}`), "bottom", index / 2));
    const sharpen = async () => {
      this.timeline.onZoom = null;
      picture.src = address(`${path}/spectrogram.png`, { ...query, zoomed: 1 });
      const fine = await get(`${path}/waveform`, { zoomed: 1 }).catch(() => ({}));
      if (fine.peaks && openPlayers.has(this)) this.surfer.setOptions({ peaks: scaled(fine.peaks), duration: seconds });
    };
    this.timeline = new Timeline({ audio: this.audio, picture, seconds, labels: this.words, above: [container], onZoom: sharpen });
    fill(
      this.element,
      this.caution,
      make(
        "div",
        {},
        make("div", { className: "axis levels", title: "Level, where full scale is 1" }, levels),
        make("div", { className: "axis pitches" }, ticks(0, rate / 2000, 5, "bottom", "kHz")),
      ),
      this.timeline.element,
      make("div", { className: "controls" }, this.audio, this.speedMenu(), this.timeline.buttons),
      this.clip.cut && make("p", { className: "quiet" }, this.clip.cut),
    );
    this.surfer = WaveSurfer.create({
      container,
      cspNonce,
      media: this.audio,
      duration: seconds,
      peaks: scaled(peaks),
      height: WAVE_HEIGHT,
      dragToSeek: true,
      cursorColor: "#e3ac4d",
      ...colours(),
    });
    this.recolour = () => this.surfer.setOptions(colours());
    dark.addEventListener("change", this.recolour);
  }

  speedMenu() {
    const onchange = ({ target }) => (this.audio.playbackRate = speed = Number(target.value));
    return make("select", { ariaLabel: "Speed", onchange }, SPEEDS.map((each) => new Option(`${each}×`, each, false, each === speed)));
  }

  start(word) {
    this.stopOthers();
    Object.assign(this, { startsAtOnce: !this.surfer, firstWord: word });
    if (!this.surfer) return;
    if (word) this.timeline.play(word);
    else this.audio.play().catch(() => {}); // the next row may cut it off as it starts
  }

  startNextDoubtful() {
    const doubtful = this.words.filter((word) => word.doubtful);
    this.lastDoubtful = doubtful[(doubtful.indexOf(this.lastDoubtful) + 1) % doubtful.length];
    if (this.lastDoubtful) this.start(this.lastDoubtful);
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
