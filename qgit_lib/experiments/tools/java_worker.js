// The one program that runs under Java 8: `jjs -cp JARS java_worker.js -- TOOL`.
// It reads one JSON request a line, and writes one JSON reply a line.

var replies = new java.io.PrintStream(new java.io.FileOutputStream(java.io.FileDescriptor.out), true, "UTF-8");
java.lang.System.setOut(java.lang.System.err); // the replies keep standard output to themselves

// {"words": [...]} -> sentences of [form, lemma, tag, dependency, head]. The words are kept as they are.
function nlp4j() {
    var nlp = Packages.edu.emory.mathcs.nlp;
    var loader = nlp.decode.NLPDecoder.class.getClassLoader();
    java.lang.Thread.currentThread().setContextClassLoader(loader); // through which it finds its models
    var settings = loader.getResourceAsStream("edu/emory/mathcs/nlp/configuration/config-decode-en.xml");
    var decoder = new nlp.decode.NLPDecoder(settings);
    return function (request) {
        var tokens = new java.util.ArrayList();
        request.words.forEach(function (word) { tokens.add(new nlp.component.tokenizer.token.Token(word)); });
        return Java.from(decoder.getTokenizer().segmentize(tokens)).map(function (sentence) {
            var nodes = Java.from(decoder.decode(decoder.toNodeArray(sentence))).slice(1); // 0 is an added root
            return nodes.map(function (node) {
                var head = node.getDependencyHead().getID();
                var labels = [node.getLemma(), node.getPartOfSpeechTag(), node.getDependencyLabel()];
                return [node.getWordForm()].concat(labels, [head ? head - 1 : null]);
            });
        });
    };
}

// {"sentence": "..."} -> the n-ary rows that Open IE's own command prints with --format column.
function openie() {
    var tool = Packages.edu.knowitall.tool;
    var parser = new tool.parse.ClearParser(new tool.postag.ClearPostagger(new tool.tokenize.ClearTokenizer()));
    var extractor = new Packages.edu.knowitall.openie.OpenIE(parser, new tool.srl.ClearSrl(), false, false);
    var format = Java.type("edu.knowitall.openie.OpenIECli$ColumnFormat$").MODULE$;
    return function (request) {
        var rows = new java.io.StringWriter();
        format.print(new java.io.PrintWriter(rows, true), request.sentence, extractor.extract(request.sentence));
        return rows.toString();
    };
}

var answer = this[arguments[0]]();
var requests = new java.io.BufferedReader(new java.io.InputStreamReader(java.lang.System.in, "UTF-8"));
replies.println('"ready"');
for (var line; (line = requests.readLine()) !== null; ) {
    try {
        replies.println(JSON.stringify(answer(JSON.parse(line))));
    } catch (error) {
        replies.println("null"); // the tool failed on this input, and can go on
    }
}
