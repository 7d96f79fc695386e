package io.verbena.sockets.programs;

import javax.net.ssl.SSLContext;
import org.eclipse.jetty.io.Content;
import org.eclipse.jetty.server.Handler;
import org.eclipse.jetty.server.Request;
import org.eclipse.jetty.server.Response;
import org.eclipse.jetty.server.Server;
import org.eclipse.jetty.server.ServerConnector;
import org.eclipse.jetty.util.Callback;
import org.eclipse.jetty.util.ssl.SslContextFactory;

/** Answers each request with its body, on Jetty. The argument is {@code http} or {@code https}. It prints its URL. */
final class JettyEchoServer extends Handler.Abstract {
    private JettyEchoServer() {}

    public static void main(String[] arguments) throws Exception {
        var server = new Server();
        ServerConnector connector =
                arguments[0].equals("https") ? new ServerConnector(server, tls()) : new ServerConnector(server);
        connector.setHost("127.0.0.1");
        server.addConnector(connector);
        server.setHandler(new JettyEchoServer());
        server.start();
        System.out.printf("listening at %s://127.0.0.1:%d/%n", arguments[0], connector.getLocalPort());
    }

    private static SslContextFactory.Server tls() throws Exception {
        var tls = new SslContextFactory.Server();
        tls.setSslContext(SSLContext.getDefault());
        return tls;
    }

    @Override
    public boolean handle(Request request, Response response, Callback callback) throws Exception {
        response.write(true, Content.Source.asByteBuffer(request), callback);
        return true;
    }
}
