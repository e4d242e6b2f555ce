// How each engine connects. These are the snippets of docs/engines.md, and a test holds them to that page.

/** A step is [what it is, its code]. id is the client who signs in, if there is authentication. */
export function engines({ url, table, warehouse, id }) {
  const secret = "YOUR_SECRET";
  const lines = (...parts) => parts.flat().join("\n");
  const signed = (...parts) => (id ? parts : []);
  const read = ["SQL", `SELECT * FROM frazil.live.${/^\d/.test(table) ? `"${table}"` : table};`];
  const catalog = id
    ? lines("catalog = load_catalog(", '    "frazil",', `    uri="${url}",`, `    warehouse="${warehouse}",`,
      `    credential="${id}:${secret}",`, `    **{"oauth2-server-uri": "${url}/v1/oauth/tokens"},`, ")")
    : `catalog = load_catalog("frazil", uri="${url}", warehouse="${warehouse}")`;
  const load = lines("from pyiceberg.catalog import load_catalog", "", catalog, `table = catalog.load_table("live.${table}")`);
  const spark = (name, value) => `spark.conf.set("spark.sql.catalog.frazil${name}", "${value}")`;
  return {
    DuckDB: [["SQL", lines(id
      ? [`ATTACH '${warehouse}' AS frazil (`, `    TYPE iceberg, ENDPOINT '${url}', CLIENT_ID '${id}', CLIENT_SECRET '${secret}'`, ");"]
      : `ATTACH '${warehouse}' AS frazil (TYPE iceberg, ENDPOINT '${url}', AUTHORIZATION_TYPE 'none');`, read[1])]],
    PyIceberg: [["Python", lines(load, "rows = table.scan().to_arrow()")]],
    Polars: [["Python", lines(load, "", "from functools import partial", "", "import polars as pl", "",
      "scan = partial(pl.scan_iceberg, table, storage_options=table.io.properties)", "rows = scan().collect()")]],
    Spark: [
      ["Python, with the jars iceberg-spark-runtime and iceberg-aws-bundle", lines(
        spark("", "org.apache.iceberg.spark.SparkCatalog"), spark(".type", "rest"), spark(".uri", url), spark(".warehouse", warehouse),
        spark(".cache-enabled", "false"), signed(spark(".credential", `${id}:${secret}`)))],
      ["SQL", read[1].replaceAll('"', "`")],
    ],
    ClickHouse: [["SQL", lines("SET allow_database_iceberg = 1;", `CREATE DATABASE frazil ENGINE = DataLakeCatalog('${url}/v1')`,
      `SETTINGS catalog_type = 'rest', warehouse = '${warehouse}'${id ? `, catalog_credential = '${id}:${secret}'` : ""};`,
      `SELECT * FROM frazil.\`live.${table}\`;`)]],
    Trino: [
      ["etc/catalog/frazil.properties, for v2 only", lines(
        "connector.name=iceberg", "iceberg.catalog.type=rest", `iceberg.rest-catalog.uri=${url}`,
        signed("iceberg.rest-catalog.security=OAUTH2", `iceberg.rest-catalog.oauth2.credential=${id}:${secret}`),
        "fs.native-s3.enabled=true", `s3.endpoint=${url}`, "s3.region=us-east-1", "s3.path-style-access=true",
        `s3.aws-access-key=${id ?? "frazil"}`, `s3.aws-secret-key=${id ? secret : "frazil"}`)],
      read,
    ],
  };
}
