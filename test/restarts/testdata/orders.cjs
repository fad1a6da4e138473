// Takes orders, and writes each one's body to the file "ledger".
const { appendFileSync } = require("node:fs");
const express = require("express");

const app = express();
app.post("/orders", express.text({ type: () => true }), (req, res) => {
  appendFileSync("ledger", `${req.body}\n`);
  setTimeout(() => res.status(201).send(req.body), 5);
});

const server = app.listen(Number(process.argv[2]), "127.0.0.1", (error) => {
  if (error) throw error;
  console.log("serving");
});
process.on("SIGTERM", () => server.close());
