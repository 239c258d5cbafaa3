import com.linecorp.armeria.common.SessionProtocol;
import com.linecorp.armeria.server.ServerPort;
import io.unitycatalog.server.UnityCatalogServer;
import java.lang.reflect.Field;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.util.List;

/** Runs the open-source Unity Catalog on a port of loopback, with the settings in etc/conf. */
public class Unity {
  public static void main(String[] args) throws Exception {
    int port = Integer.parseInt(args[0]);
    UnityCatalogServer unity = UnityCatalogServer.builder().port(port).build();

    // The server has no setting for its address, and would listen on all.
    Object config = read(read(read(unity, "server"), "config"), "delegate");
    var address = new InetSocketAddress(InetAddress.getLoopbackAddress(), port);
    field(config, "ports").set(config, List.of(new ServerPort(address, SessionProtocol.HTTP)));

    unity.start();
    Thread.currentThread().join();
  }

  static Object read(Object owner, String name) throws Exception {
    return field(owner, name).get(owner);
  }

  static Field field(Object owner, String name) throws Exception {
    Field field = owner.getClass().getDeclaredField(name);
    field.setAccessible(true);
    return field;
  }
}
