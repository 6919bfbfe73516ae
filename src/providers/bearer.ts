/** Where a registry's `WWW-Authenticate` header says to get a token, and what to ask for there. */
export interface BearerChallenge {
  realm: URL;
  service: string;
  scope: string | undefined;
}

/** Undefined for any other kind of challenge. */
export function parseBearer(header: string): BearerChallenge | undefined {
  const field = (name: string) => new RegExp(`\\b${name}="([^"]*)"`).exec(header)?.[1];
  const realm = field("realm") ?? "";
  if (!/^bearer /i.test(header) || !URL.canParse(realm)) return undefined;
  return { realm: new URL(realm), service: field("service") ?? "", scope: field("scope") };
}

export function tokenUrl({ realm, service }: BearerChallenge, scope: string): URL {
  const url = new URL(realm);
  url.searchParams.set("service", service);
  url.searchParams.set("scope", scope);
  return url;
}

/** The `Authorization` header, from the realm's answer. */
export function authorizationIn(answer: string): string {
  const { token, access_token } = JSON.parse(answer);
  return `Bearer ${token ?? access_token}`;
}
