// The scenario, through node-postgres. The arguments are the URL and the scenario as JSON.
import pg from "pg";
import Cursor from "pg-cursor";

const [url, scenario] = [process.argv[2], JSON.parse(process.argv[3])];
const client = new pg.Client(url);
await client.connect();

const rows = async (text, values) => (await client.query({ text, values, rowMode: "array" })).rows;
const sqlstate = (query) => query.then(() => "no error", (error) => error.code);

const found = { pages: [], errors: [] };
for (const [step, sql] of Object.entries(scenario.LISTINGS)) found[step] = await rows(sql);
found.parameters = await rows(scenario.WITH_PARAMETERS, scenario.PARAMETERS);
found.details = [
  (await client.query(scenario.VALUES)).rows,
  await rows("SELECT id FROM products WHERE id = ANY($1) AND updated > $2 AND in_stock = $3", [[1, 2], new Date(0), true]),
  await rows("SELECT id, price * $1 FROM products WHERE image = $2 AND released < $3", [0.5, Buffer.from("abc"), new Date()]),
];

const cursor = client.query(new Cursor(scenario.LARGE, [], { rowMode: "array" }));
for (let page; (page = await cursor.read(scenario.PAGE_ROWS)).length; ) found.pages.push(...page);
await cursor.close();

for (const sql of scenario.FAILING) found.errors.push(await sqlstate(rows(sql)), ...(await rows(scenario.GOING_ON)));

// Over and over, since a cancel that arrives ahead of its statement is lost.
const slow = sqlstate(rows(scenario.SLOW));
const pause = () => new Promise((resolve) => setTimeout(resolve, 300));
while (!(await Promise.race([slow, pause()]))) {
  const connection = new pg.Connection();
  connection.on("connect", () => connection.cancel(client.processID, client.secretKey));
  connection.connect(client.port, client.host);
  await new Promise((resolve) => connection.on("end", resolve));
}
found.cancel = [await slow, ...(await rows(scenario.GOING_ON))];

await client.end();
console.log(JSON.stringify(found));
