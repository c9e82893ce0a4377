// node grpc_peer.js serve PORT [CERT KEY], or call ADDRESS [CA]: every kind of call, on raw buffers.
const grpc = require("@grpc/grpc-js");
const { once } = require("events");
const { readFileSync } = require("fs");

const same = (buffer) => buffer;
const GZIP = { "grpc.default_compression_algorithm": 2 };
const methods = {};
for (const name of "Unary Read Write Cancelled Hang Join Split Watch Chat Missing".split(" ")) {
  methods[name] = {
    path: `/test.Service/${name}`,
    requestStream: ["Join", "Chat"].includes(name),
    responseStream: ["Split", "Watch", "Chat"].includes(name),
    requestSerialize: same,
    requestDeserialize: same,
    responseSerialize: same,
    responseDeserialize: same,
  };
}

function metadata(name, value) {
  const result = new grpc.Metadata();
  result.set(name, value);
  return result;
}

function serve(port, cert, key) {
  const cancelled = Promise.withResolvers();
  const tried = new Set();
  function failOnce({ request }, done) {
    if (tried.has(String(request))) return done(null, Buffer.from("done"));
    tried.add(String(request));
    done({ code: grpc.status.UNAVAILABLE, details: "not yet: 100%" });
  }
  const server = new grpc.Server(GZIP);
  server.addService(methods, {
    Unary(call, done) {
      call.sendMetadata(metadata("note-bin", call.metadata.get("note-bin")[0]));
      done(null, call.request, metadata("size", String(call.request.length)));
    },
    Read: failOnce,
    Write: failOnce,
    Cancelled: (_, done) => cancelled.promise.then(() => done(null, Buffer.from("yes"))),
    Hang() {},
    Join(call, done) {
      const parts = [];
      call.on("data", (part) => parts.push(part)).on("end", () => done(null, Buffer.concat(parts)));
    },
    Split(call) {
      for (const word of String(call.request).split(" ")) call.write(Buffer.from(word));
      call.end();
    },
    Watch: (call) => call.on("cancelled", cancelled.resolve).write(Buffer.from("first")),
    Chat: (call) => call.on("data", (part) => call.write(part)).on("end", () => call.end()),
  });
  const credentials = cert
    ? grpc.ServerCredentials.createSsl(null, [
        { cert_chain: readFileSync(cert), private_key: readFileSync(key) },
      ])
    : grpc.ServerCredentials.createInsecure();
  server.bindAsync(`127.0.0.1:${port}`, credentials, (error) => {
    if (error) throw error;
  });
}

// Starts a call that has one answer, and gives it with a promise of that answer or the error.
function start(client, name, ...args) {
  const { promise, resolve } = Promise.withResolvers();
  const call = client[name](...args, (error, answer) =>
    resolve(error ? `${error.code} ${name === "Write" ? error.details : ""}`.trim() : answer),
  );
  return [call, promise];
}

// Each message waits for the answer to the one before.
async function chat(call) {
  let answer;
  call.write(Buffer.from("x"));
  for await (answer of call) {
    if (answer.length < 3) call.write(Buffer.from(answer + "x"));
    else call.end();
  }
  return answer;
}

async function call(address, ca) {
  const credentials = ca
    ? grpc.credentials.createSsl(readFileSync(ca))
    : grpc.credentials.createInsecure();
  const client = new (grpc.makeGenericClientConstructor(methods))(address, credentials, GZIP);
  const ask = (name, text = "", options = {}) => start(client, name, Buffer.from(text), options)[1];
  const say = (...words) => console.log(words.join(" "));

  const large = require("crypto").randomBytes(1 << 20);
  const [unary, echoed] = start(client, "Unary", large, metadata("note-bin", Buffer.of(0, 255)));
  const [[head], [status]] = await Promise.all([once(unary, "metadata"), once(unary, "status")]);
  const note = head.get("note-bin")[0].toString("hex");
  say("unary", Number(large.equals(await echoed)), note, status.metadata.get("size"));
  const [join, joined] = start(client, "Join");
  for (const letter of "abc") join.write(Buffer.from(letter));
  join.end();
  say("join", await joined);
  say("split", await client.Split(Buffer.from("a b c")).toArray());
  say("chat", await chat(client.Chat()));
  const watch = client.Watch(Buffer.of()).on("error", () => {});
  const [first] = await once(watch, "data");
  watch.cancel();
  say("cancel", first, await ask("Cancelled"));
  say("deadline", await ask("Hang", "", { deadline: Date.now() + 200 }));
  say("read", await ask("Read", "read"));
  say("write", await ask("Write", "write"));
  say("missing", await ask("Missing"));
  client.close();
}

({ serve, call })[process.argv[2]](...process.argv.slice(3));
