// Signing in with a real OpenID Connect provider, on loopback.

import assert from "node:assert/strict";
import { generateKeyPairSync } from "node:crypto";
import { once } from "node:events";
import { createServer } from "node:http";
import { test } from "node:test";
import Provider from "oidc-provider";
import WebSocket from "ws";
import { Lobby, Room } from "../../client/src/client.js";
import { OPEN_HEARTS } from "./fixtures.js";
import { browse, deployment, until } from "./harness.js";

const AUDIENCE = "hearts";
const KEY_KINDS = {
  RS256: ["rsa", { modulusLength: 2048 }],
  ES256: ["ec", { namedCurve: "P-256" }],
  EdDSA: ["ed25519"],
};

function newKey(alg, kid) {
  const { privateKey } = generateKeyPairSync(...KEY_KINDS[alg]);
  return { ...privateKey.export({ format: "jwk" }), alg, kid, use: "sig" };
}

/** A provider whose `publish` gives it other keys. It signs with the first. */
async function provider(t) {
  let answer;
  let fetches = 0;
  const server = createServer((request, response) => {
    if (request.url === "/jwks") fetches += 1;
    if (request.url.startsWith("/signed-in")) response.end();
    else answer(request, response);
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  t.after(() => {
    server.close();
    server.closeAllConnections();
  });

  const issuer = `http://127.0.0.1:${server.address().port}`;
  const redirect_uri = `${issuer}/signed-in`;
  const credentials = { client_id: AUDIENCE, client_secret: "for this test" };
  const { page } = await browse(t, issuer);
  // Its sign-in form would fetch a font.
  await page.route(
    (url) => url.origin !== issuer,
    (route) => route.abort(),
  );

  function publish(keys, seconds = 600) {
    const client = {
      ...credentials,
      redirect_uris: [redirect_uri],
      token_endpoint_auth_method: "client_secret_post",
      id_token_signed_response_alg: keys[0].alg,
    };
    const claimsOf = (sub) => ({
      sub,
      role: "gm",
      groups: sub === "keeper" ? ["staff"] : [],
    });
    answer = new Provider(issuer, {
      clients: [client],
      jwks: { keys },
      pkce: { required: () => false },
      claims: { openid: ["sub", "role", "groups"] },
      findAccount: (_, accountId) => ({
        accountId,
        claims: () => claimsOf(accountId),
      }),
      cookies: { keys: ["for this test"] },
      ttl: {
        IdToken: seconds,
        AccessToken: 600,
        Grant: 600,
        Interaction: 600,
        Session: 600,
      },
    }).callback();
  }

  /** Goes through the authorization code flow, and gives the ID token. */
  async function signIn(login) {
    const asking = {
      client_id: AUDIENCE,
      redirect_uri,
      response_type: "code",
      scope: "openid",
    };
    await page.context().clearCookies();
    await page.goto(`${issuer}/auth?${new URLSearchParams(asking)}`);
    await page.fill("[name=login]", login);
    await page.fill("[name=password]", "any");
    await page.getByRole("button", { name: "Sign-in" }).click();
    await page.getByRole("button", { name: "Continue" }).click();
    await page.waitForURL(`${redirect_uri}?*`);

    const code = new URL(page.url()).searchParams.get("code");
    const grant = {
      ...credentials,
      redirect_uri,
      code,
      grant_type: "authorization_code",
    };
    const response = await fetch(`${issuer}/token`, {
      method: "POST",
      body: new URLSearchParams(grant),
    });
    return (await response.json()).id_token;
  }

  const flags = [
    "--jwks",
    `${issuer}/jwks`,
    "--issuer",
    issuer,
    "--audience",
    AUDIENCE,
  ];
  return { publish, signIn, flags, fetches: () => fetches };
}

async function get(url, token) {
  const response = await fetch(url, {
    headers: { Authorization: `Bearer ${token}` },
  });
  return { status: response.status, ...(await response.json()) };
}

test("a provider's players play, whichever algorithm it signs with", async (t) => {
  const { publish, signIn, flags } = await provider(t);
  const keys = Object.keys(KEY_KINDS).map((alg) => newKey(alg, `${alg}-1`));
  const roles = ["--role-claim", "groups", "--map-role", "staff=auditor"];
  const hearts = deployment(t, { program: "hearts" });
  const host = await hearts.serve({ flags: [...flags, ...roles] });

  for (const key of keys) {
    publish([key, ...keys.filter((other) => other !== key)]);
    const token = await signIn(`player-${key.alg}`);
    assert.equal(
      JSON.parse(Buffer.from(token.split(".")[0], "base64url")).alg,
      key.alg,
    );

    const room = await new Lobby(host, "hearts", token).create(OPEN_HEARTS);
    const { view } = await get(`${host}/v1/rooms/${room}/view`, token);
    assert.equal(view.seats[0].actor, `user:player-${key.alg}`);

    // Its `role` of gm counts for nothing.
    const stranger = await signIn("roomlog");
    assert.equal(
      (await get(`${host}/v1/rooms/${room}/view`, stranger)).code,
      "NotFound",
    );
    assert.equal((await get(`${host}/v1/rooms`, stranger)).code, "Forbidden");
  }

  const { rooms } = await get(`${host}/v1/rooms`, await signIn("keeper"));
  assert.equal(rooms.length, keys.length);
});

test("a connection outlives its token, and a rotation of the keys", async (t) => {
  const { publish, signIn, flags, fetches } = await provider(t);
  const [first, second] = [newKey("RS256", "first"), newKey("ES256", "second")];
  const hearts = deployment(t, { program: "hearts", ownClock: true });
  const host = await hearts.serve({ flags });

  publish([first], 3600);
  const old = await signIn("north");
  const name = await new Lobby(host, "hearts", old).create(OPEN_HEARTS);
  const viewUrl = `${host}/v1/rooms/${name}/view`;
  assert.equal(fetches(), 1);

  // Short tokens, so that the client has to ask for another.
  publish([first], 12);
  const statuses = [];
  const tokens = [];
  async function freshToken() {
    const token = await signIn("north");
    tokens.push(token);
    return token;
  }
  const listener = { view() {}, status: (status) => statuses.push(status) };
  const room = new Room(host, name, freshToken, listener, { WebSocket });
  t.after(() => room.close());
  await until(() => statuses.length > 0);

  publish([second, first], 3600);
  await until(async () => (await get(viewUrl, tokens[0])).status === 401);
  assert.equal(tokens.length, 2);
  assert.ok((await room.send({ type: "Say", text: "Still here" })).at);
  assert.deepEqual(statuses, ["live"]);
  assert.equal(fetches(), 2);
  assert.equal((await get(viewUrl, old)).status, 200);

  room.close();
  publish([second]);
  await hearts.skip(301);
  const refused = await get(viewUrl, old);
  assert.equal(refused.status, 401);
  assert.match(refused.detail, /the token's key is unknown/);
  const mine = await get(`${host}/v1/lobbies/hearts/mine`, tokens[1]);
  assert.equal(mine.status, 200);
});
