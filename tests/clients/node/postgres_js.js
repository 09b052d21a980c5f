// Reads the share through postgres.js. The argument is its URL.
import postgres from "postgres";

const sql = postgres(process.argv[2]);
const found = {
  customers: await sql`SELECT * FROM customers WHERE id = ANY(${[1, 2, 3]}) ORDER BY id`.values(),
  product: await sql`SELECT price, tags, specs, updated FROM products WHERE id = ${1}`.values(),
  orders: 0,
};
for await (const page of sql`SELECT id FROM orders`.cursor(1000)) found.orders += page.length;
await sql.end();
console.log(JSON.stringify(found));
