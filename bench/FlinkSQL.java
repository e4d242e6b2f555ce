import java.io.BufferedReader;
import java.io.InputStreamReader;
import org.apache.flink.table.api.EnvironmentSettings;
import org.apache.flink.table.api.TableEnvironment;

/** Runs each line of its input as a script of Flink SQL, in this JVM, and prints "done" after it. */
public class FlinkSQL {
  public static void main(String[] args) throws Exception {
    var input = new BufferedReader(new InputStreamReader(System.in));
    for (String script; (script = input.readLine()) != null; System.out.println("done")) {
      var flink = TableEnvironment.create(EnvironmentSettings.inStreamingMode());
      for (String statement : script.split(";")) {
        if (statement.startsWith("SET ")) {
          String[] setting = statement.substring(4).split("=", 2);
          flink.getConfig().set(setting[0], setting[1]);
        } else {
          flink.executeSql(statement).await();
        }
      }
    }
  }
}
