import java.io.BufferedReader;
import java.io.InputStreamReader;
import java.time.temporal.Temporal;
import java.util.LinkedHashMap;
import org.apache.flink.shaded.jackson2.com.fasterxml.jackson.databind.ObjectMapper;
import org.apache.flink.table.api.EnvironmentSettings;
import org.apache.flink.table.api.TableEnvironment;
import org.apache.flink.table.api.TableResult;

/**
 * Runs each line of its input as a script of Flink SQL, in this JVM, and prints "done" after it. A
 * query prints its rows as JSON, and is canceled once it has given as many as the setting "rows".
 */
public class FlinkSQL {
  /** A semicolon with an even number of quotes after it, so one that is not inside a string. */
  private static final String STATEMENT_END = ";(?=(?:[^']*+'[^']*+')*+[^']*+$)";

  public static void main(String[] args) throws Exception {
    var input = new BufferedReader(new InputStreamReader(System.in));
    for (String script; (script = input.readLine()) != null; System.out.println("done")) {
      var flink = TableEnvironment.create(EnvironmentSettings.inStreamingMode());
      for (String text : script.split(STATEMENT_END)) {
        String statement = text.strip();
        if (statement.startsWith("SET ")) {
          String[] setting = statement.substring(4).split("=", 2);
          flink.getConfig().set(setting[0], setting[1]);
        } else if (statement.startsWith("SELECT ")) {
          String limit = flink.getConfig().getConfiguration().getString("rows", "" + Long.MAX_VALUE);
          printRows(flink.executeSql(statement), Long.parseLong(limit));
        } else {
          flink.executeSql(statement).await();
        }
      }
    }
  }

  private static void printRows(TableResult result, long limit) throws Exception {
    var json = new ObjectMapper();
    try (var rows = result.collect()) {
      for (long count = 0; count < limit && rows.hasNext(); count++) {
        var row = rows.next();
        var values = new LinkedHashMap<String, Object>();
        for (String name : row.getFieldNames(true)) {
          Object value = row.getField(name);
          values.put(name, value instanceof Temporal ? value.toString() : value);
        }
        System.out.println("row " + json.writeValueAsString(values));
      }
    }
  }
}
