// Preloaded into the command, to put it where a stored run was written. A journal signs its times and its
// tools' addresses, so neither can be edited in the store.
const { Socket } = require("node:net");

const { clockShiftMs, storedPort, actualPort } = JSON.parse(process.env.ELSEWHEN);

const realNow = Date.now;
Date.now = () => realNow() + clockShiftMs;
globalThis.Date = new Proxy(Date, {
  construct: (target, given, kind) => Reflect.construct(target, given.length ? given : [Date.now()], kind),
});

const { connect } = Socket.prototype;
Socket.prototype.connect = function (...given) {
  // `net.connect` hands its arguments over as one list.
  const [options] = given.flat();
  if (Number(options.port) === storedPort) options.port = actualPort;
  return connect.apply(this, given);
};
