// The crop and the lanes' edges, to be dragged over the camera's picture.
import { html } from "./page.js";
import { t } from "./words.js";

const LEAST = 0.06, SIDES = [t("Left edge"), t("Top edge"), t("Right edge"), t("Bottom edge")];
const within = (value, least, most) => Number(Math.min(most, Math.max(least, value)).toFixed(3));
export const evenEdges = (lanes) => Array.from({ length: lanes - 1 }, (_, edge) => within((edge + 1) / lanes, 0, 1));

// `axis` is 0 for a line that is dragged sideways. `along` is where its grip sits.
function Edge({ label, axis, at, from, to, along, move }) {
  const [x, y] = axis ? [along, at] : [at, along], [start, length] = [`${from * 100}%`, `${(to - from) * 100}%`];
  function drag({ currentTarget, clientX, clientY, pointerId }) {
    const { left, top, width, height } = currentTarget.parentNode.getBoundingClientRect();
    if (currentTarget.hasPointerCapture(pointerId)) move(axis ? (clientY - top) / height : (clientX - left) / width);
  }
  return html`
    <hr style=${axis ? { top: `${at * 100}%`, left: start, width: length } : { left: `${at * 100}%`, top: start, height: length }} />
    <i role="slider" aria-label=${label} aria-valuenow=${at} style=${{ left: `${x * 100}%`, top: `${y * 100}%` }}
      onPointerDown=${(event) => event.currentTarget.setPointerCapture(event.pointerId)} onPointerMove=${drag}>${axis ? "↕" : "↔"}</i>`;
}

// The edges are shares of the crop. `across` is the axis that lanes are counted along.
export function Cropping({ aspect, crop, edges, across, change }) {
  const [first, last] = [crop[across], crop[across + 2]], spanOf = (axis) => ({ from: crop[1 - axis], to: crop[3 - axis] });
  const moveSide = (side) => (to) => change({
    crop: crop.with(side, side < 2 ? within(to, 0, crop[side + 2] - LEAST) : within(to, crop[side - 2] + LEAST, 1)),
  });
  const moveEdge = (place) => (to) => change({
    lane_edges: edges.with(place, within((to - first) / (last - first), (edges[place - 1] ?? 0) + 0.01, (edges[place + 1] ?? 1) - 0.01)),
  });
  return html`
    <div id="cropping" style=${{ "--shape": aspect }}>
      <div style=${{ inset: [crop[1], 1 - crop[2], 1 - crop[3], crop[0]].map((share) => `${share * 100}%`).join(" ") }} />
      ${crop.map((at, side) => {
        const span = spanOf(side % 2);
        return html`<${Edge} label=${SIDES[side]} axis=${side % 2} at=${at} ...${span} along=${(span.from + span.to) / 2} move=${moveSide(side)} />`;
      })}
      ${edges.map((edge, place) => {
        const span = spanOf(across), along = span.from + (span.to - span.from) * (place % 2 ? 0.7 : 0.3);
        return html`<${Edge} label=${t("Edge of lane {lane}", { lane: place + 1 })} axis=${across} at=${first + edge * (last - first)} ...${span} along=${along} move=${moveEdge(place)} />`;
      })}
    </div>`;
}
