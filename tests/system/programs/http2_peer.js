// node http2_peer.js serve PORT [CERT KEY]: answers with the digest of each body, also in a trailer.
// node http2_peer.js call URL [CA]: makes 50 uploads at once, and counts those that came back right.
const { createHash, randomBytes } = require("crypto");
const { once } = require("events");
const { readFileSync } = require("fs");
const http2 = require("http2");

const digest = (pieces) => createHash("sha256").update(Buffer.concat(pieces)).digest("hex");

function serve(port, cert, key) {
  function answer(request, response) {
    const pieces = [];
    request.on("data", (piece) => pieces.push(piece));
    request.on("end", () => {
      response.addTrailers({ "x-sum": digest(pieces) });
      response.end(digest(pieces));
    });
  }
  const server = cert
    ? http2.createSecureServer({ cert: readFileSync(cert), key: readFileSync(key) }, answer)
    : http2.createServer(answer);
  server.listen(port, "127.0.0.1");
}

async function call(url, ca) {
  const session = http2.connect(url, { ca: ca && readFileSync(ca) });
  async function upload(_, index) {
    const body = randomBytes(index * 3000);
    const stream = session.request({ ":method": "POST" }).end(body);
    const [[trailers], pieces] = await Promise.all([once(stream, "trailers"), stream.toArray()]);
    return trailers["x-sum"] === digest([body]) && pieces.join("") === digest([body]);
  }
  console.log((await Promise.all(Array.from({ length: 50 }, upload))).filter(Boolean).length);
  session.close();
}

({ serve, call })[process.argv[2]](...process.argv.slice(3));
