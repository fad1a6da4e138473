// Signs and verifies deliveries with the senders' own libraries: one JSON line in, and one out.
// Slack's library can only verify, and Shopify's has only a plain HMAC, so node:crypto stands in there.
const { createHmac } = require('node:crypto');
const { createInterface } = require('node:readline');
const { pathToFileURL } = require('node:url');
const { verifySlackRequest } = require('@slack/bolt');
const { Webhook } = require('standardwebhooks');
const { webhooks: stripe } = require('stripe');
const twilio = require('twilio');

const octokit = import(pathToFileURL(`${process.env.NODE_PATH}/@octokit/webhooks-methods/dist-node/index.js`));
const hmac = (secret, text, encoding) => createHmac('sha256', secret).update(text).digest(encoding);
const seconds = () => Math.floor(Date.now() / 1000);
const fields = (body) => ({ ...require('node:querystring').parse(body) });
const isJSON = (d) => d.url.includes('bodySHA256');

// These libraries always allow 300 seconds, so their clock is put forward to leave d.tolerance.
function withTolerance(d, verify) {
  const now = Date.now;
  Date.now = () => now() + (300 - d.tolerance) * 1000;
  try {
    verify();
    return true;
  } finally {
    Date.now = now;
  }
}

const standard = (name) => ({
  sign(d) {
    const time = seconds();
    const signature = new Webhook(d.secret).sign(d.id, new Date(time * 1000), d.body);
    return { [`${name}-id`]: d.id, [`${name}-timestamp`]: `${time}`, [`${name}-signature`]: signature };
  },
  verify(d) {
    const headers = ['id', 'timestamp', 'signature'].map((part) => [`webhook-${part}`, d.headers[`${name}-${part}`]]);
    return withTolerance(d, () => new Webhook(d.secret).verify(d.body, Object.fromEntries(headers)));
  },
});

const twilioWith = (algorithm) => ({
  sign: (d) => ({
    'x-twilio-signature': twilio.getExpectedTwilioSignature(d.secret, d.url, isJSON(d) ? {} : fields(d.body), algorithm),
    'i-twilio-idempotency-token': d.id,
    ...(algorithm && { 'x-twilio-webhooks-signature-settings': `key=webhooks_sharedkey_1,algorithm=${algorithm}` }),
  }),
  verify: (d) =>
    isJSON(d)
      ? twilio.validateRequestWithBody(d.secret, d.headers['x-twilio-signature'], d.url, d.body, algorithm)
      : twilio.validateRequest(d.secret, d.headers['x-twilio-signature'], d.url, fields(d.body), algorithm),
});

const libraries = {
  stripe: {
    sign: (d) => ({ 'stripe-signature': stripe.generateTestHeaderString({ payload: d.body, secret: d.secret }) }),
    verify: (d) => Boolean(stripe.constructEvent(d.body, d.headers['stripe-signature'], d.secret, d.tolerance)),
  },
  github: {
    sign: async (d) => ({ 'x-hub-signature-256': await (await octokit).sign(d.secret, d.body), 'x-github-delivery': d.id }),
    verify: async (d) => (await octokit).verify(d.secret, d.body, d.headers['x-hub-signature-256']),
  },
  shopify: {
    sign: (d) => ({ 'x-shopify-hmac-sha256': hmac(d.secret, d.body, 'base64'), 'x-shopify-webhook-id': d.id }),
    verify: (d) => d.headers['x-shopify-hmac-sha256'] === hmac(d.secret, d.body, 'base64'),
  },
  slack: {
    sign(d) {
      const time = seconds();
      return { 'x-slack-request-timestamp': `${time}`, 'x-slack-signature': `v0=${hmac(d.secret, `v0:${time}:${d.body}`, 'hex')}` };
    },
    verify: (d) => withTolerance(d, () => verifySlackRequest({ signingSecret: d.secret, body: d.body, headers: d.headers })),
  },
  standard: standard('webhook'),
  svix: standard('svix'),
  twilio: twilioWith(undefined),
  twilio256: twilioWith('HMAC_SHA256'),
};

(async () => {
  for await (const line of createInterface({ input: process.stdin })) {
    const { action, ...delivery } = JSON.parse(line);
    try {
      const result = await libraries[delivery.library][action](delivery);
      console.log(JSON.stringify(result ? { headers: action === 'sign' ? result : {} } : { error: 'refused' }));
    } catch (error) {
      console.log(JSON.stringify({ error: error.message }));
    }
  }
})();
