import java.math.BigDecimal;
import java.sql.*;
import java.time.*;
import java.util.*;

/** Prints what the JDBC driver makes of a table: its metadata, and then its rows. */
public class Browse {
  public static void main(String[] args) throws SQLException {
    String table = args[1];
    try (Connection c = DriverManager.getConnection(args[0])) {
      DatabaseMetaData meta = c.getMetaData();
      print("schemas", meta.getSchemas(), "TABLE_SCHEM");
      print("catalogs", meta.getCatalogs(), "TABLE_CAT");
      print("tables", meta.getTables(null, "live", table, new String[] {"TABLE"}), "TABLE_NAME");
      print("columns", meta.getColumns(null, "live", table, "%"), "COLUMN_NAME", "TYPE_NAME");
      print("scale", meta.getColumns(null, "live", table, "money"), "COLUMN_SIZE", "DECIMAL_DIGITS");
      print("keys", meta.getPrimaryKeys(null, "live", table), "COLUMN_NAME");
      print("imported", meta.getImportedKeys(null, "live", table), "FKCOLUMN_NAME");
      print("indexes", meta.getIndexInfo(null, "live", table, false, true), "COLUMN_NAME");
      System.out.println("types=" + meta.getTypeInfo().next());

      // After five runs the driver prepares the statement, and asks for binary results.
      c.setAutoCommit(false);
      String where = " WHERE small = ? AND money = ? AND day = ? AND wall = ? AND instant = ? AND bytes = ? AND text = ?";
      PreparedStatement query = c.prepareStatement("SELECT * FROM " + table + where);
      query.setFetchSize(1);
      for (int run = 0; run < 7; run++) {
        query.setInt(1, -7);
        query.setBigDecimal(2, new BigDecimal("-12345678901234567890.12"));
        query.setDate(3, java.sql.Date.valueOf("2026-01-31"));
        query.setTimestamp(4, Timestamp.valueOf("2026-01-31 12:00:00.123456"));
        query.setObject(5, OffsetDateTime.parse("2026-01-31T13:00:00.123456+01:00"));
        query.setBytes(6, new byte[] {0, -1});
        query.setString(7, "Zo\u00eb, \"Z\"");
        print("row", query.executeQuery(), args[2].split(","));
      }
      c.commit();
    }
  }

  static void print(String what, ResultSet rows, String... columns) throws SQLException {
    List<String> cells = new ArrayList<>();
    while (rows.next()) {
      for (String column : columns) {
        Object value = rows.getObject(column);
        if (value instanceof Array array) value = Arrays.toString((Object[]) array.getArray());
        if (value instanceof byte[] bytes) value = HexFormat.of().formatHex(bytes);
        cells.add(String.valueOf(value));
      }
    }
    System.out.println(what + "=" + String.join("|", cells));
  }
}
