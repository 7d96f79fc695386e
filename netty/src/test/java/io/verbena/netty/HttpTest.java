package io.verbena.netty;

import static java.nio.charset.StandardCharsets.US_ASCII;
import static org.assertj.core.api.Assertions.assertThat;

import io.netty.buffer.ByteBufUtil;
import io.netty.channel.ChannelFutureListener;
import io.netty.channel.ChannelHandlerContext;
import io.netty.channel.SimpleChannelInboundHandler;
import io.netty.handler.codec.http.DefaultFullHttpRequest;
import io.netty.handler.codec.http.DefaultFullHttpResponse;
import io.netty.handler.codec.http.FullHttpRequest;
import io.netty.handler.codec.http.FullHttpResponse;
import io.netty.handler.codec.http.HttpClientCodec;
import io.netty.handler.codec.http.HttpMethod;
import io.netty.handler.codec.http.HttpObjectAggregator;
import io.netty.handler.codec.http.HttpResponseStatus;
import io.netty.handler.codec.http.HttpServerCodec;
import io.netty.handler.codec.http.HttpUtil;
import io.netty.handler.codec.http.HttpVersion;
import io.netty.handler.ssl.OptionalSslHandler;
import io.netty.handler.ssl.SslContext;
import io.netty.handler.ssl.SslContextBuilder;
import io.netty.pkitesting.CertificateBuilder;
import io.netty.pkitesting.X509Bundle;
import io.verbena.testing.ChildProcess;
import java.net.InetSocketAddress;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.extension.ExtendWith;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** HTTP over TLS, for a Verbena client and for curl. */
@SuppressWarnings("FutureReturnValueIgnored")
@ExtendWith(TimeoutExtension.class)
class HttpTest {
    private static final String TEXT = "0123456789".repeat(100_000);

    private static X509Bundle certificate() throws Exception {
        return new CertificateBuilder()
                .subject("CN=localhost")
                .addSanIpAddress("127.0.0.1")
                .setIsCertificateAuthority(true)
                .buildSelfSigned();
    }

    /** It answers with its path, a space, and a long text. */
    private static InetSocketAddress serve(EventLoopFixture loops, X509Bundle certificate) throws Exception {
        SslContext tls =
                SslContextBuilder.forServer(certificate.toKeyManagerFactory()).build();
        return loops.serve(pipeline -> pipeline.addLast(
                new OptionalSslHandler(tls),
                new HttpServerCodec(),
                new HttpObjectAggregator(1024),
                new SimpleChannelInboundHandler<FullHttpRequest>() {
                    @Override
                    protected void channelRead0(ChannelHandlerContext context, FullHttpRequest request) {
                        String device = ((VerbenaSocketChannel) context.channel())
                                .path()
                                .orElseThrow()
                                .device();
                        var response = new DefaultFullHttpResponse(
                                HttpVersion.HTTP_1_1,
                                HttpResponseStatus.OK,
                                ByteBufUtil.writeAscii(context.alloc(), device + " " + TEXT));
                        HttpUtil.setContentLength(response, response.content().readableBytes());
                        context.writeAndFlush(response).addListener(ChannelFutureListener.CLOSE);
                    }
                }));
    }

    @Test
    void httpsRunsOnRdma() throws Exception {
        X509Bundle certificate = certificate();
        SslContext tls = SslContextBuilder.forClient()
                .trustManager(certificate.getCertificate())
                .build();
        try (var loops = new EventLoopFixture("auto")) {
            InetSocketAddress server = serve(loops, certificate);
            var body = new CompletableFuture<String>();
            loops.client()
                    .handler(EventLoopFixture.initializer(pipeline -> pipeline.addLast(
                            tls.newHandler(pipeline.channel().alloc(), "127.0.0.1", server.getPort()),
                            new HttpClientCodec(),
                            new HttpObjectAggregator(2 << 20),
                            new SimpleChannelInboundHandler<FullHttpResponse>() {
                                @Override
                                protected void channelRead0(ChannelHandlerContext context, FullHttpResponse response) {
                                    body.complete(response.content().toString(US_ASCII));
                                }
                            })))
                    .connect(server)
                    .sync()
                    .channel()
                    .writeAndFlush(new DefaultFullHttpRequest(HttpVersion.HTTP_1_1, HttpMethod.GET, "/"))
                    .sync();

            assertThat(body.get()).isEqualTo("shm " + TEXT);
        }
    }

    @Tag("system")
    @ParameterizedTest
    @ValueSource(strings = {"http", "https"})
    void curlReachesTheSameServerByTheFallback(String scheme, @TempDir Path folder) throws Exception {
        X509Bundle certificate = certificate();
        Path trusted = Files.writeString(folder.resolve("trusted.pem"), certificate.getCertificatePEM());
        try (var loops = new EventLoopFixture("auto");
                ChildProcess curl = ChildProcess.start(List.of(
                        "curl",
                        "--disable",
                        "--silent",
                        "--show-error",
                        "--noproxy",
                        "*",
                        "--cacert",
                        trusted.toString(),
                        "%s://127.0.0.1:%d/"
                                .formatted(scheme, serve(loops, certificate).getPort())))) {
            assertThat(curl.awaitSuccess().output()).containsExactly("tcp " + TEXT);
        }
    }
}
