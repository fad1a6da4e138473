// A client of the shop in test/rpc, whose Go tests run it:
//
//   node client.js ADDRESS SERVICE_CONFIG CALLS
//
// It makes the calls in turn, and prints what it got for each, as JSON.

import { fileURLToPath } from 'node:url';
import { Client, credentials, Metadata } from '@grpc/grpc-js';
import { loadSync } from '@grpc/proto-loader';

/**
 * @typedef {{ order: object, metadata: Record<string, string> | null }} Call
 * @typedef {import('@grpc/proto-loader').ServiceDefinition} Service
 */

const [address = '', serviceConfig = '{}', calls = '[]'] = process.argv.slice(2);
const schema = loadSync(fileURLToPath(new URL('../../../test/rpc/shoppb/shop.proto', import.meta.url)), { keepCase: true });
const client = new Client(address, credentials.createInsecure(), {
  'grpc.service_config': serviceConfig,
  'grpc.enable_http_proxy': 0,
});

/** @param {Metadata} metadata */
function plain(metadata) {
  const entries = Object.entries(metadata.toJSON());
  return Object.fromEntries(entries.map(([name, values]) => [name, values.map((v) => Buffer.from(v).toString('base64'))]));
}

/**
 * @param {Call} call
 * @returns {Promise<object>}
 */
function create({ order, metadata }) {
  const method = /** @type {Service} */ (schema['shop.Shop']).Create;
  if (!method) throw new Error('the schema has no shop.Shop.Create');
  const sent = new Metadata();
  for (const [name, value] of Object.entries(metadata ?? {})) sent.add(name, value);

  return new Promise((resolve) => {
    /** @type {object | undefined} */
    let receipt;
    const options = { deadline: Date.now() + 30_000 };
    client
      .makeUnaryRequest(method.path, method.requestSerialize, method.responseDeserialize, order, sent, options, (_, reply) => {
        receipt = reply;
      })
      .on('status', ({ code, details, metadata }) => resolve({ receipt, code, message: details, trailer: plain(metadata) }));
  });
}

const answers = [];
for (const call of /** @type {Call[]} */ (JSON.parse(calls))) answers.push(await create(call));
client.close();
console.log(JSON.stringify(answers));
