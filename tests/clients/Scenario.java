import java.sql.Connection;
import java.sql.DatabaseMetaData;
import java.sql.DriverManager;
import java.sql.PreparedStatement;
import java.sql.ResultSet;
import java.sql.ResultSetMetaData;
import java.sql.SQLException;
import java.sql.Statement;
import java.util.StringJoiner;

/** The scenario, through pgJDBC. The arguments are the URL and the scenario's queries. */
public class Scenario {
    /** From its sixth run a statement is prepared on the server, and its results come in binary with no Describe. */
    static final int RUNS = 7;

    public static void main(String[] arguments) throws SQLException {
        String withParameters = arguments[1], values = arguments[2], large = arguments[3], goingOn = arguments[7];
        try (Connection connection = DriverManager.getConnection(arguments[0])) {
            list(connection.getMetaData());
            PreparedStatement chosen = connection.prepareStatement(withParameters);
            chosen.setInt(1, 1);
            chosen.setString(2, "may");
            chosen.setLong(3, 5);
            PreparedStatement products = connection.prepareStatement(values);
            for (int run = 1; run <= RUNS; run++) {
                print(run == RUNS ? "parameters" : "details", chosen.executeQuery());
                print("details", products.executeQuery());
            }
            ResultSetMetaData columns = products.getMetaData();
            for (int i = 1; i <= columns.getColumnCount(); i++) {
                System.out.println(columns.getColumnTypeName(i) + "|" + columns.getPrecision(i) + "|" + columns.getScale(i));
            }
            System.out.println(connection.isValid(0) + "|" + connection.getSchema());

            connection.setAutoCommit(false);
            Statement statement = connection.createStatement();
            statement.setFetchSize(700);
            print("pages", statement.executeQuery(large));
            fail("errors", statement, arguments[4], goingOn);
            fail("errors", statement, arguments[5], goingOn);
            statement.setQueryTimeout(2);
            fail("cancel", statement, arguments[6], goingOn);
        }
    }

    static void list(DatabaseMetaData catalog) throws SQLException {
        String[] kinds = {"TABLE", "VIEW"};
        print("schemas", catalog.getSchemas(), "TABLE_SCHEM");
        print("tables", catalog.getTables(null, null, "%", kinds), "TABLE_SCHEM", "TABLE_NAME");
        print("columns", catalog.getColumns(null, "main", "customers", "%"), "COLUMN_NAME");
        print("primary key", catalog.getPrimaryKeys(null, "main", "stock"), "COLUMN_NAME");
        print("foreign key", catalog.getImportedKeys(null, "main", "stock"), "FKCOLUMN_NAME", "PKTABLE_NAME");
        ResultSet table = catalog.getTables(null, "main", "products", kinds);
        ResultSet column = catalog.getColumns(null, "main", "products", "price");
        table.next();
        column.next();
        System.out.println("== comments\n" + table.getString("REMARKS") + "|" + column.getString("REMARKS"));
        print("details", catalog.getTables(null, null, "%", kinds));
        print("details", catalog.getColumns(null, "main", "%", "%"));
        print("details", catalog.getExportedKeys(null, "main", "products"));
        print("details", catalog.getIndexInfo(null, "main", "stock", false, true), "INDEX_NAME", "COLUMN_NAME");
    }

    static void fail(String step, Statement statement, String sql, String goingOn) throws SQLException {
        try {
            statement.executeQuery(sql);
        } catch (SQLException error) {
            System.out.println("== " + step + "\n" + error.getSQLState());
        }
        statement.getConnection().rollback();
        print(step, statement.getConnection().createStatement().executeQuery(goingOn));
    }

    /** The named columns, or all. */
    static void print(String step, ResultSet rows, String... names) throws SQLException {
        System.out.println("== " + step);
        int count = names.length > 0 ? names.length : rows.getMetaData().getColumnCount();
        while (rows.next()) {
            StringJoiner line = new StringJoiner("|");
            for (int i = 1; i <= count; i++) {
                Object value = names.length > 0 ? rows.getObject(names[i - 1]) : rows.getObject(i);
                line.add(value instanceof byte[] bytes ? new String(bytes) : String.valueOf(value));
            }
            System.out.println(line);
        }
    }
}
