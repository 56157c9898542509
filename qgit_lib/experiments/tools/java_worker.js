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

// Lee et al.'s own ItClassifier, which takes two kinds of request.
// {"documents": [...]} gives it the corpus: sentences of [form, lemma, tag, dependency, head, label or null].
// {"configuration": "XML", "epochs": [[document, ...], ...], "predict": [document, ...]} trains a new
// classifier on the documents in those orders, and gives the label of each labelled word of the others.
function itClassifier() {
    var component = Packages.edu.emory.mathcs.nlp.component;
    var Node = component.template.node.NLPNode, Flag = component.template.util.NLPFlag;
    var documents;

    function tree(words) {
        var nodes = [new Node().toRoot()].concat(words.map(function (word, i) {
            return new Node(i + 1, word[0], word[1], word[2], new component.template.node.FeatMap());
        }));
        words.forEach(function (word, i) {
            nodes[i + 1].setDependencyHead(nodes[word[4] === null ? 0 : word[4] + 1], word[3]);
        });
        return nodes;
    }

    function load(sentences) {
        var document = {trees: new java.util.ArrayList(), labelled: []};
        sentences.forEach(function (words) {
            var nodes = tree(words);
            document.trees.add(Java.to(nodes, "edu.emory.mathcs.nlp.component.template.node.NLPNode[]"));
            words.forEach(function (word, i) {
                if (word[5] !== null) document.labelled.push({node: nodes[i + 1], label: word[5]});
            });
        });
        return document;
    }

    function trained(configuration, epochs) {
        var xml = new java.io.ByteArrayInputStream(configuration.getBytes("UTF-8"));
        var classifier = new component.it.ItClassifier(xml);
        var settings = classifier.getConfiguration().getHyperParameter();
        classifier.setHyperParameter(settings);
        classifier.setOptimizer(classifier.getConfiguration().getOnlineOptimizer(settings));
        classifier.initFeatureTemplate();
        classifier.setFlag(Flag.TRAIN);
        epochs.forEach(function (order) {
            order.forEach(function (number, i) {
                // Training overwrites the labels, so they are put back each time.
                documents[number].labelled.forEach(function (it) { it.node.putFeat("it", it.label); });
                classifier["process(java.util.List)"](documents[number].trees);
                var full = (i + 1) % settings.getBatchSize() === 0;
                if (full || i + 1 === order.length) classifier.getOptimizer().updateMiniBatch();
            });
            classifier.getFeatureTemplate().initFeatureCount();
        });
        return classifier;
    }

    return function (request) {
        if (request.documents) {
            documents = request.documents.map(load);
            return documents.length;
        }
        var classifier = trained(request.configuration, request.epochs), labels = [];
        classifier.setFlag(Flag.DECODE);
        request.predict.forEach(function (number) {
            classifier["process(java.util.List)"](documents[number].trees);
            documents[number].labelled.forEach(function (it) { labels.push(it.node.getFeat("it")); });
        });
        return labels;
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
