import { addresses, portCarrier } from "../../guest/egress/addresses.ts";
import { attributes, exchange, flags, ipv4, type Message, native } from "./netlink.ts";

// The layouts and numbers are those of <linux/rtnetlink.h>, <linux/if_link.h> and <linux/if_addr.h>.
const types = { link: 16, address: 20, route: 24 };
const ofLink = { name: 3, mtu: 4, info: 18, namespaceOfPid: 19, group: 27 };
const ofRoute = { destination: 1, link: 4, gateway: 5 };
/** The gateway's end of the sandbox's link, as the ruleset names it. */
const gatewayEnd = "sandbox";
const inet = 2;
const loopbackIndex = 1;
/** Chosen, so that it needs no lookup, and far above any that the engine gives to an uplink. */
const index = 2 ** 30;

const linkHead = (link: number, up: boolean) => [0, link, Number(up), Number(up)].map((word) => native(word));
const raise = (link: number): Message => ({ what: "link set up", type: types.link, body: linkHead(link, true) });
const add = (what: keyof typeof types, ...body: Buffer[]): Message => ({
  what: `${what} add`,
  type: types[what],
  flags: flags.create,
  body,
});

const address = (link: number, local: string) =>
  add("address", Buffer.of(inet, 30, 0, 0), native(link), ...attributes({ 1: ipv4(local), 2: ipv4(local) }));

function route(kind: "main" | "local", prefix: number, rest: Record<number, Buffer>): Message {
  const [table, scope, type] = kind === "main" ? ([254, 0, 1] as const) : ([255, 254, 2] as const);
  const isStatic = 4;
  return add("route", Buffer.of(inet, prefix, 0, 0, table, isStatic, scope, type), native(0), ...attributes(rest));
}

/** Joins pid 1's network namespace to this one. The link starts in group 0, which the rules keep closed. */
export function makeLink(sockets: { inside: number; outside: number }, mtu: number): void {
  const peer = Buffer.concat([
    ...linkHead(index + 1, false),
    ...attributes({ [ofLink.name]: "eth0", [ofLink.mtu]: native(mtu), [ofLink.namespaceOfPid]: native(1) }),
  ]);
  const info = attributes({ 1: "veth", 2: attributes({ 1: peer }) });
  const own = attributes({ [ofLink.name]: gatewayEnd, [ofLink.mtu]: native(mtu), [ofLink.info]: info });
  const [carrier = "", prefix] = portCarrier.range.split("/");
  exchange(sockets.outside, [
    add("link", ...linkHead(index, false), ...own),
    address(index, addresses.gateway),
    raise(index),
    route("local", Number(prefix), { [ofRoute.destination]: ipv4(carrier), [ofRoute.link]: native(index) }),
  ]);
  exchange(sockets.inside, [
    raise(loopbackIndex),
    address(index + 1, addresses.sandbox),
    raise(index + 1),
    route("main", 0, { [ofRoute.gateway]: ipv4(addresses.gateway) }),
  ]);
}

export function openGate(outside: number): void {
  const body = [...linkHead(index, true), ...attributes({ [ofLink.group]: native(1) })];
  exchange(outside, [{ what: "link set group", type: types.link, body }]);
}
