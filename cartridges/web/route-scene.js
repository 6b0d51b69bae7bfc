// Scraps of paper and specks of light that drift behind the introduction. It is
// only decoration: whatever goes wrong, it takes itself away.

const SCRAPS = 36;
const SPECKS = 220;

/** Each piece is two triangles. */
const CORNERS = [
  [-1, -1],
  [1, -1],
  [1, 1],
  [-1, -1],
  [1, 1],
  [-1, 1],
];

const VERTEX_SHADER = `
  attribute vec2 corner;
  attribute vec4 piece; // three random numbers, and 1 for paper
  uniform float time;
  uniform float aspect;
  varying vec2 spot;
  varying vec3 look; // its shade, its opacity, and 1 for paper

  void main() {
    float paper = piece.w;
    float depth = 0.4 + piece.z;
    float tumble = time * (0.8 + piece.x) + piece.y * 40.0;
    float turn = time * (piece.z - 0.5) * 1.5 + piece.x * 40.0;

    vec2 shape = corner * mix(vec2(0.012), vec2(0.045 * cos(tumble), 0.06), paper) * depth;
    shape = mat2(cos(turn), sin(turn), -sin(turn), cos(turn)) * shape;

    // Paper falls, and specks rise.
    float height = fract(piece.y + time * mix(0.05, -0.09, paper) * depth);
    vec2 centre = vec2(piece.x * 2.0 - 1.0 + 0.05 * sin(tumble), height * 2.4 - 1.2);
    gl_Position = vec4(centre + shape / vec2(aspect, 1.0), 0.0, 1.0);

    spot = corner;
    // Both thin out behind the words.
    float clear = mix(0.25, 1.0, smoothstep(0.15, 0.6, abs(centre.x)));
    look = vec3(0.85 + 0.15 * sin(tumble), clear * smoothstep(0.0, 0.8, time), paper);
  }`;

const FRAGMENT_SHADER = `
  precision mediump float;
  varying vec2 spot;
  varying vec3 look;

  void main() {
    float ruled = 1.0 - 0.18 * step(0.8, fract(spot.y * 2.5)) * step(abs(spot.x), 0.7);
    vec4 paper = vec4(vec3(0.93, 0.85, 0.66) * look.x * ruled, 0.85);
    vec4 speck = vec4(0.96, 0.72, 0.18, 1.0 - smoothstep(0.2, 1.0, length(spot)));
    vec4 colour = mix(speck, paper, look.z);
    gl_FragColor = vec4(colour.rgb, 1.0) * colour.a * look.y;
  }`;

/**
 * @param {HTMLElement} element
 * @param {() => number} elapsed In seconds.
 * @param {AbortSignal} signal
 */
export function playScene(element, elapsed, signal) {
  const canvas = document.createElement("canvas");
  canvas.ariaHidden = "true";
  canvas.width = element.clientWidth;
  canvas.height = element.clientHeight;
  const gl = canvas.getContext("webgl", {
    antialias: false,
    depth: false,
    powerPreference: "low-power",
  });
  const program = gl && link(gl);
  if (!gl || !program) return;

  gl.useProgram(program);
  const vertices = loadPieces(gl, program);
  gl.uniform1f(
    gl.getUniformLocation(program, "aspect"),
    canvas.width / canvas.height,
  );
  const time = gl.getUniformLocation(program, "time");
  gl.enable(gl.BLEND);
  gl.blendFunc(gl.ONE, gl.ONE_MINUS_SRC_ALPHA);

  const draw = () => {
    if (!canvas.isConnected) return;
    gl.uniform1f(time, elapsed());
    gl.clear(gl.COLOR_BUFFER_BIT);
    gl.drawArrays(gl.TRIANGLES, 0, vertices);
    requestAnimationFrame(draw);
  };
  canvas.addEventListener("webglcontextlost", () => canvas.remove());
  signal.addEventListener("abort", () => canvas.remove());
  element.prepend(canvas);
  draw();
}

/** @param {WebGLRenderingContext} gl */
function link(gl) {
  const program = gl.createProgram();
  const sources = new Map()
    .set(gl.VERTEX_SHADER, VERTEX_SHADER)
    .set(gl.FRAGMENT_SHADER, FRAGMENT_SHADER);
  for (const [kind, source] of sources) {
    const shader = gl.createShader(kind);
    if (!shader) return undefined;
    gl.shaderSource(shader, source);
    gl.compileShader(shader);
    gl.attachShader(program, shader);
  }
  gl.linkProgram(program);
  return gl.getProgramParameter(program, gl.LINK_STATUS) ? program : undefined;
}

/**
 * Gives the number of vertices.
 * @param {WebGLRenderingContext} gl
 * @param {WebGLProgram} program
 */
function loadPieces(gl, program) {
  const pieces = Array.from({ length: SPECKS + SCRAPS }, (_, nth) => [
    Math.random(),
    Math.random(),
    Math.random(),
    nth < SPECKS ? 0 : 1,
  ]);
  const attributes = {
    corner: pieces.flatMap(() => CORNERS),
    piece: pieces.flatMap((piece) => CORNERS.map(() => piece)),
  };

  for (const [name, values] of Object.entries(attributes)) {
    const location = gl.getAttribLocation(program, name);
    gl.bindBuffer(gl.ARRAY_BUFFER, gl.createBuffer());
    gl.bufferData(
      gl.ARRAY_BUFFER,
      new Float32Array(values.flat()),
      gl.STATIC_DRAW,
    );
    gl.enableVertexAttribArray(location);
    gl.vertexAttribPointer(location, values[0].length, gl.FLOAT, false, 0, 0);
  }
  return attributes.corner.length;
}
