// It follows the manual's recipe, which has set knex and rows, and prints what it is told as JSON.
const told = { rows };
told.dialect = (await knex.raw("show sql_dialect")).rows[0].sql_dialect;
told.exists = [await knex.schema.hasTable("shop_kinds"), await knex.schema.hasTable("client_payroll")];
told.hasColumn = await knex.schema.withSchema("log").hasColumn("shop_kinds", "money");
told.columns = await knex("shop_kinds").columnInfo();
told.row = await knex("shop_kinds").where({ yes: true, small: -7, day: "2026-01-31", bytes: Buffer.from([0, 255]) }).first();
told.among = await knex("shop_sales").whereRaw("id = any(?)", [[2, 3, 99]]).orderBy("id").limit(5).offset(1).pluck("id");
told.count = await knex.transaction(async (outer) => {
  await outer.transaction((inner) => inner("nothing")).catch(() => {});
  return outer("shop_sales").count({ n: "*" });
});
told.canceled = await knex
  .raw("select count(*) from range(1000000000000)")
  .timeout(500, { cancel: true })
  .catch((error) => error.message);
console.log(JSON.stringify(told));
await knex.destroy();
